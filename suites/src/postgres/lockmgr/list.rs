//! Doubly linked lists whose links are inside their members.
//!
//! The server's are circular, and these end in nothing. They are as large, and each change
//! touches the same lines.

use contend_locks::memory::{Fields, LinkCell, Memory};

/// A member's neighbours on one list.
#[repr(C)]
pub struct Links<M: Memory, T: 'static> {
    previous: LinkCell<M, T>,
    next: LinkCell<M, T>,
}

/// A list. Its methods take a function that finds a member's [`Links`] for this list.
#[repr(C)]
pub struct List<M: Memory, T: 'static> {
    tail: LinkCell<M, T>,
    head: LinkCell<M, T>,
}

impl<M: Memory, T> Fields for Links<M, T> {}
impl<M: Memory, T> Fields for List<M, T> {}

impl<M: Memory, T: Sync> Links<M, T> {
    pub fn unlinked() -> Self {
        Links { previous: LinkCell::empty(), next: LinkCell::empty() }
    }

    #[inline(always)]
    pub fn next(&self) -> Option<&'static T> {
        self.next.get()
    }
}

impl<M: Memory, T: Sync> List<M, T> {
    pub fn empty() -> Self {
        List { tail: LinkCell::empty(), head: LinkCell::empty() }
    }

    #[inline(always)]
    pub fn clear(&self) {
        self.tail.set(None);
        self.head.set(None);
    }

    #[inline(always)]
    pub fn first(&self) -> Option<&'static T> {
        self.head.get()
    }

    #[inline(always)]
    pub fn push(&self, member: &'static T, links: impl Fn(&T) -> &Links<M, T>) {
        let tail = self.tail.get();
        links(member).previous.set(tail);
        links(member).next.set(None);
        self.tail.set(Some(member));
        tail.map_or(&self.head, |tail| &links(tail).next).set(Some(member));
    }

    #[inline(always)]
    pub fn remove(&self, member: &T, links: impl Fn(&T) -> &Links<M, T>) {
        let (previous, next) = (links(member).previous.get(), links(member).next.get());
        previous.map_or(&self.head, |previous| &links(previous).next).set(next);
        next.map_or(&self.tail, |next| &links(next).previous).set(previous);
    }
}
