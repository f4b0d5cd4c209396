// @ts-check
// Fits a chart's vertical axis to the series that are shown, by the rules of chart/axis.rs.
"use strict";

(() => {
  const [TOP, BOTTOM, ZERO_ROW] = [12, 286, 30];
  const ROUND = [...Array(22).keys()].flatMap((power) => [1, 2, 5].map((digit) => Number(`${digit}e${power - 6}`)));

  /**
   * An axis for `figures`: its ticks, and the place of a value on it.
   * @param {number[]} figures
   */
  function axisOf(figures) {
    const positive = figures.some(Boolean) ? figures.filter(Boolean) : [1];
    const [least, most] = [Math.min(...positive), Math.max(...positive)];
    const logarithmic = most > 30 * least;
    const step = ROUND.find((one) => most / one <= 7) ?? most;
    let ticks = logarithmic
      ? ROUND.filter((_, index) => ROUND[index + 1] > least && (ROUND[index - 1] ?? 0) < most)
      : [...Array(Math.ceil(most / step) + 1).keys()].map((index) => index * step);
    const warp = logarithmic ? Math.log : Number;
    const [from, to] = [warp(ticks[0]), warp(ticks[ticks.length - 1])];
    const hasZeroRow = logarithmic && figures.includes(0);
    if (ticks.length > 10) ticks = ticks.filter((tick) => tick.toExponential().startsWith("1"));
    const foot = hasZeroRow ? BOTTOM - ZERO_ROW : BOTTOM;
    const at = (/** @type {number} */ value) =>
      value > 0 ? foot + ((TOP - foot) * (warp(value) - from)) / (to - from) : BOTTOM;
    return { logarithmic, ticks: hasZeroRow ? [...ticks, 0] : ticks, at };
  }

  /**
   * @param {number} value
   * @param {string[]} units
   */
  function label(value, units) {
    const step = units.filter((_, index) => index > 0 && value >= 1000 ** index).length;
    return value > 0 ? Number((value / 1000 ** step).toPrecision(3)) + units[step] : "0";
  }

  /** @param {Element} mark */
  const valuesOf = (mark) => String(mark.getAttribute("data-values")).split(" ").map(Number);

  document.addEventListener("seriestoggle", (event) => {
    const chart = /** @type {HTMLElement} */ (event.target);
    const shown = [...chart.querySelectorAll("g.series:not(.off)")];
    const marksOf = (/** @type {Element} */ series) => [...series.querySelectorAll("[data-values]")];
    const [figures, grid] = [shown.flatMap(marksOf).flatMap(valuesOf), chart.querySelector(".ticks")];
    if (figures.length === 0 || !grid) return;
    const { logarithmic, ticks, at } = axisOf(figures);
    const units = String(chart.dataset.units).split(",");
    const tick = (/** @type {number} */ value) =>
      `<path class="grid" d="M64 ${at(value)}H548"/>` +
      `<text x="59" y="${at(value)}" dy="0.33em" text-anchor="end">${label(value, units)}</text>`;
    grid.innerHTML = ticks.map(tick).join("");
    chart.classList.toggle("log", logarithmic);
    for (const series of shown) {
      const points = marksOf(series).map((mark) => {
        const [x, [y, low, high]] = [mark.getAttribute("x"), valuesOf(mark).map(at)];
        mark.setAttribute("y", String(y));
        mark.previousElementSibling?.setAttribute("d", `M${x} ${low}V${high}`);
        return `${x},${y}`;
      });
      series.querySelector("polyline")?.setAttribute("points", points.join(" "));
    }
  });
})();
