//! contend with the locks of the `spin` crate. In this folder:
//! `cargo run --release -- run mutex/ttas mutex/spin rwlock/std rwlock/spin`

#[derive(Default)]
struct SpinMutex(spin::mutex::SpinMutex<()>);

impl contend::Lock for SpinMutex {
    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        let _guard = self.0.lock();
        section()
    }
}

#[derive(Default)]
struct SpinRwLock(spin::RwLock<()>);

impl contend::RwLock for SpinRwLock {
    fn read<R>(&self, section: impl FnOnce() -> R) -> R {
        let _guard = self.0.read();
        section()
    }

    fn write<R>(&self, section: impl FnOnce() -> R) -> R {
        let _guard = self.0.write();
        section()
    }
}

fn main() -> std::process::ExitCode {
    contend::Program::new().mutex::<SpinMutex>("spin").rwlock::<SpinRwLock>("spin").main()
}
