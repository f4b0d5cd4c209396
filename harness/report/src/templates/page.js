// @ts-check
// What the page does when it is pointed at. Everything can be read without it.
"use strict";

/** Marks within this many pixels of the nearest one are read out with it, since they may cover it. */
const OVERLAP = 5;

/**
 * Calls `handle` for each event of this kind in an element that matches `selector`.
 * @param {string} kind
 * @param {string} selector
 * @param {(element: HTMLElement, event: any) => void} handle
 */
function on(kind, selector, handle) {
  document.addEventListener(kind, (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element) handle(/** @type {HTMLElement} */ (element), event);
  });
}

/** Opens the figures that the address names. */
function openAddress() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) {
    target.open = true;
    target.scrollIntoView();
  }
}
addEventListener("hashchange", openAddress);
on("click", "a[href^='#']", () => setTimeout(openAddress));
openAddress();

/**
 * The series that a button of a chart's key stands for.
 * @param {HTMLElement} button
 */
function seriesOf(button) {
  return button.closest("figure")?.querySelectorAll("g.series")[Number(button.getAttribute("value"))];
}

/**
 * Makes the series of `button` stand out, or stop doing so. A hidden series stays hidden.
 * @param {HTMLElement} button
 * @param {boolean} picked
 */
function pick(button, picked) {
  const series = seriesOf(button);
  for (const element of [button.closest("figure"), series]) {
    element?.classList.toggle("picked", picked && !series?.classList.contains("off"));
  }
}
on("pointerover", ".key button", (button) => pick(button, true));
on("pointerout", ".key button", (button) => pick(button, false));
on("click", ".key button", (button) => {
  button.setAttribute("aria-pressed", String(!seriesOf(button)?.classList.toggle("off")));
  pick(button, false);
  button.closest("figure")?.dispatchEvent(new Event("seriestoggle", { bubbles: true }));
});

/**
 * The marks of `plot` that are not hidden.
 * @param {Element} plot
 */
function marksOf(plot) {
  return [...plot.querySelectorAll("[data-tip]")].filter((mark) => !mark.closest(".off"));
}

/**
 * Highlights `marks`, and writes their values under their figure.
 * @param {Element} plot
 * @param {Element[]} marks
 */
function readOut(plot, marks) {
  const figure = plot.closest("figure");
  const output = figure?.querySelector("output");
  if (!figure || !output || marks.length === 0) return;
  for (const mark of figure.querySelectorAll(".read")) mark.classList.remove("read");
  for (const mark of marks) mark.classList.add("read");
  output.textContent = marks.map((mark) => mark.getAttribute("data-tip")).join("; ");
}

/**
 * Reads out the marks that are nearest to the pointer.
 * @param {HTMLElement} plot
 * @param {PointerEvent} event
 */
function readNearest(plot, event) {
  const marks = marksOf(plot);
  const distances = marks.map((mark) => {
    const box = mark.getBoundingClientRect();
    const across = Math.max(box.left - event.clientX, event.clientX - box.right, 0);
    return Math.hypot(across, Math.max(box.top - event.clientY, event.clientY - box.bottom, 0));
  });
  const reach = Math.min(...distances) + (plot.closest(".chart") ? OVERLAP : 0);
  readOut(plot, marks.filter((_, index) => distances[index] <= reach));
}
on("pointermove", ".plot", readNearest);
on("pointerdown", ".plot", readNearest);
on("keydown", ".plot", (plot, /** @type {KeyboardEvent} */ event) => {
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  const marks = marksOf(plot);
  if (!step || marks.length === 0) return;
  event.preventDefault();
  const current = marks.findIndex((mark) => mark.classList.contains("read"));
  readOut(plot, [marks[(current + step + marks.length) % marks.length]]);
});
