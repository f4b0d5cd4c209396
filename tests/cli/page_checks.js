// @ts-check
// Opens page.html in frames of a phone's and a desktop's width, light and dark, and uses it.
// Whatever is wrong is written to the console.
"use strict";

/** @typedef {Window & typeof globalThis} View */

/**
 * @param {unknown} holds
 * @param {string} what
 */
function expect(holds, what) {
  if (!holds) console.error(`not true: ${what}`);
}

/**
 * The elements of `root` that match `selector`.
 * @param {ParentNode} root
 * @param {string} selector
 */
const all = (root, selector) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);

/**
 * The text of `element`, with one space between its words and between its cells.
 * @param {HTMLElement} element
 */
const wordsOf = (element) => (element.innerText ?? element.textContent).replace(/\s+/g, " ").trim();

/** What the test wants of this page in particular. With no count, one element or more will do. */
const wanted = /** @type {{selector: string, words: string, count: number | null}[]} */ (
  JSON.parse(String(document.getElementById("wanted")?.textContent))
);

const pause = () => new Promise((resume) => setTimeout(resume, 50));

/** @param {View} view */
async function checkAddresses({ document: page }) {
  const ids = all(page, "[id]").map((element) => element.id);
  expect(new Set(ids).size === ids.length, "addresses are unique");
  for (const link of all(page, "a[href^='#']")) {
    expect(ids.includes(String(link.getAttribute("href")).slice(1)), `${link.outerHTML} leads somewhere`);
  }
  expect(all(page, ".answer .line").every((line) => line.querySelector("a")), "answers have links");
  const link = all(page, ".answer .line a")[0];
  link.click();
  await pause();
  const evidence = all(page, `details${link.getAttribute("href")}[open]`)[0];
  expect(evidence && evidence.getBoundingClientRect().top < 800, "a link opens and shows its evidence");
}

/**
 * @param {View} view
 * @param {number} width
 */
function checkLayout({ document: page, getComputedStyle }, width) {
  all(page, "details").forEach((details) => details.setAttribute("open", ""));
  const root = page.documentElement;
  expect(root.scrollWidth <= root.clientWidth, `${root.scrollWidth} pixels fit in ${width}`);
  for (const text of all(page, ".chart svg text")) {
    const scale = Number(text.closest("svg")?.getBoundingClientRect().width) / 560;
    expect(scale * parseFloat(getComputedStyle(text).fontSize) >= 10.5, "axis text can be read");
  }
  const verdicts = all(page, "details th").filter((heading) => heading.textContent === "verdict");
  const isShort = (/** @type {Element} */ heading) => Number(heading.parentElement?.children[0].clientWidth) < 140;
  for (const heading of verdicts.filter(isShort)) {
    expect(heading.getBoundingClientRect().right <= width, "verdicts are on the screen");
  }
}

/** @param {View} view */
function checkCharts({ document: page, KeyboardEvent, PointerEvent }) {
  expect(all(page, "figure, table")[0].matches("figure"), "a picture comes before any table");
  all(page, ".chart").forEach(checkAxis);
  const chart = all(page, ".chart")[0];
  const [plot, output, button] = [".plot", "output", ".key button"].map((part) => all(chart, part)[0]);
  const marks = all(chart, "g.series:not(.off) [data-tip]");
  const isRead = (/** @type {HTMLElement} */ mark) => output.textContent.includes(String(mark.dataset.tip));
  for (const mark of marks) {
    plot.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
    expect(isRead(mark), `the keyboard reaches ${mark.dataset.tip}`);
  }
  for (const mark of marks) {
    const { x, y, width, height } = mark.getBoundingClientRect();
    const at = { clientX: x + width / 2, clientY: y + height / 2, bubbles: true };
    plot.dispatchEvent(new PointerEvent("pointerdown", at));
    expect(isRead(mark), `a tap reaches ${mark.dataset.tip}`);
  }
  button.dispatchEvent(new PointerEvent("pointerover", { bubbles: true }));
  button.click();
  const series = all(chart, "g.series")[0];
  expect(series.getBoundingClientRect().width === 0, "a click hides a series at once");
  expect(!chart.matches(".picked"), "the other series are not dimmed");
  button.click();
  // All series but the first are hidden and shown again, and then all but the last.
  for (const each of all(page, ".chart")) {
    const buttons = all(each, ".key button[aria-pressed=true]");
    for (const one of [buttons.slice(1), buttons.slice(0, -1)].flatMap((some) => [...some, ...some])) {
      one.click();
      checkAxis(each);
      const heights = all(each, "g.series:not(.off) [data-values]").map((mark) => mark.previousElementSibling);
      const top = Math.min(...heights.map((interval) => Number(interval?.getAttribute("d")?.split("V")[1])));
      expect(top < 150 || top >= 286, `what is shown fills the chart, up to ${top}`);
    }
  }
}

/**
 * The number that a label such as `2.5M` or `573us` stands for.
 * @param {string} label
 */
function numberOf(label) {
  const unit = { k: 1e3, M: 1e6, G: 1e9, us: 1e3, ms: 1e6, s: 1e9 }[label.replace(/^[\d.e-]+/, "")];
  return parseFloat(label) * (unit ?? 1);
}

/**
 * Checks that a reader who goes by the ticks of `chart` finds each mark at the value that it states.
 * @param {HTMLElement} chart
 */
function checkAxis(chart) {
  const labels = all(chart, ".ticks text");
  for (const { textContent } of labels) expect(/^[\d.]{1,7}\D{0,2}$/.test(textContent), `${textContent} is round`);
  const marks = all(chart, "g.series:not(.off) use:not([href='#collapsed'])");
  expect(marks.length > 0 || !labels.some(({ textContent }) => textContent === "1ns"), "no axis is made up");
  const hasIntervals = all(chart, "[data-tip]").some((mark) => /\(\S+-\S+\)$/.test(String(mark.dataset.tip)));
  const promises = /intervals|range/.test(all(chart, "figcaption")[0].textContent);
  expect(hasIntervals || !promises, "a chart promises only the intervals that it has");
  const warp = /log scale/.test(wordsOf(all(chart, ".axis")[0])) ? Math.log : Number;
  const ticks = labels.map((tick) => [numberOf(tick.textContent), Number(tick.getAttribute("y"))]);
  const onScale = ticks.filter(([value]) => isFinite(warp(value)));
  for (const mark of marks) {
    const [[from, foot], [to, head]] = [onScale[0], onScale[onScale.length - 1]];
    const value = numberOf(String(mark.dataset.tip?.split(": ").pop()?.split(" ")[0]));
    const share = (warp(value) - warp(from)) / (warp(to) - warp(from));
    const due = value ? foot + share * (head - foot) : ticks.find(([tick]) => tick === 0)?.[1];
    expect(Math.abs(Number(mark.getAttribute("y")) - Number(due)) < 2, `${mark.dataset.tip} is drawn there`);
  }
}

/** @param {View} view */
function checkWords({ document: page }) {
  for (const { selector, words, count } of wanted) {
    const drawn = all(page, selector).filter((element) => element.getBoundingClientRect().width > 0);
    const found = drawn.filter((element) => wordsOf(element).includes(words)).length;
    const texts = drawn.map(wordsOf).join(" | ").slice(0, 1500);
    expect(count === null ? found > 0 : found === count, `${count ?? "some"} of ${selector} say "${words}": ${texts}`);
  }
  expect(!page.body.innerText.includes("`"), "code has no backticks");
  const titles = all(page, "summary").map(wordsOf);
  expect(new Set(titles).size === titles.length, "no two points have one title");
  for (const section of all(page, "section")) {
    const legends = all(section, ".legend").map(wordsOf);
    expect(new Set(legends).size === legends.length, "a section has each legend once");
  }
}

/**
 * Checks what must be on the screen wherever the page is scrolled to.
 * @param {View} view
 */
function checkScrolling(view) {
  const { document: page, PointerEvent } = view;
  const isInView = (/** @type {Element} */ element) => {
    const { left, top, height } = element.getBoundingClientRect();
    return element.contains(page.elementFromPoint(left + 4, top + height / 2));
  };
  for (const part of all(page, ".run section, #side-by-side .table, .document .table, details")) {
    part.scrollIntoView();
    expect(all(page, "nav .home").some(isInView), `the answer is one tap from ${part.id}`);
  }
  for (const plot of all(page, ".sockets .plot")) {
    for (const block of /** @type {const} */ (["start", "center"])) {
      plot.scrollIntoView({ block });
      const { x, y } = plot.getBoundingClientRect();
      plot.dispatchEvent(new PointerEvent("pointerdown", { clientX: x + 5, clientY: y + 5, bubbles: true }));
      const output = plot.closest("figure")?.querySelector("output");
      expect(output && /per op/.test(output.textContent) && isInView(output), "a map's value is on the screen");
    }
  }
}

/** @param {View} view */
function checkCopying({ document: page, ClipboardEvent, DataTransfer }) {
  expect(all(page, "table").length === all(page, "button.copy").length, "each table has a button");
  const tables = all(page, ".table");
  for (const holder of tables.filter((_, index) => index % Math.ceil(tables.length / 40) === 0)) {
    all(holder, "button.copy")[0].click();
    const clipboardData = new DataTransfer();
    holder.dispatchEvent(new ClipboardEvent("copy", { clipboardData, bubbles: true }));
    const [text, html] = ["text/plain", "text/html"].map((kind) => clipboardData.getData(kind));
    expect(text.split("\n").every((line) => line.length <= 72), `a copy fits a mail: ${text}`);
    const [title, ...parts] = text.split("\n\n");
    const point = holder.closest("details")?.querySelector("summary")?.lastChild?.textContent?.trim();
    expect(title && title.replace(/\n/g, " ").includes(point ?? ""), `a copy is headed by its point: ${title}`);
    const cells = all(holder, "th, td").map((cell) => cell.textContent);
    const copy = new DOMParser().parseFromString(html, "text/html");
    expect(String(all(copy, "th, td").map((cell) => cell.textContent)) === String(cells), "the HTML has each cell");
    expect(all(copy, "caption")[0]?.textContent.includes(point ?? ""), "the HTML is headed by its point");
    checkColumns(holder, parts.map((part) => part.split("\n")));
  }
}

/**
 * Checks that each figure of the table in `holder` ends under its heading, in one of the `parts` of its copy.
 * @param {HTMLElement} holder
 * @param {string[][]} parts
 */
function checkColumns(holder, parts) {
  const [headings, ...rows] = all(holder, "tr").map((row) => all(row, "th, td"));
  let [part, end] = [0, 0];
  headings.forEach(({ textContent }, column) => {
    const heading = textContent.trim();
    if (!headings[column].matches(".n")) return;
    const find = () => parts[part][0].indexOf(`  ${heading}`, end);
    while (find() < 0 && part + 1 < parts.length) [part, end] = [part + 1, 0];
    end = find() + 2 + textContent.length;
    for (const cell of rows.map((row) => row[column].textContent)) {
      const isUnder = (/** @type {string} */ line) => line.padEnd(end).slice(0, end).endsWith(cell);
      expect(parts[part].some(isUnder), `${cell} is copied under ${heading}: ${parts[part].join("/")}`);
    }
  });
}

async function main() {
  let layouts = 0;
  for (const width of [390, 1400]) {
    for (const scheme of ["light", "dark"]) {
      const frame = document.createElement("iframe");
      // A frame's page prefers the colour scheme that the frame has.
      frame.style.cssText = `width: ${width}px; height: 800px; border: 0; color-scheme: ${scheme}`;
      frame.src = "page.html";
      await new Promise((loaded) => {
        frame.onload = loaded;
        document.body.replaceChildren(frame);
      });
      const view = /** @type {View} */ (frame.contentWindow);
      const isWhite = view.getComputedStyle(view.document.body).backgroundColor === "rgb(255, 255, 255)";
      expect(isWhite === (scheme === "light"), `the page is ${scheme}`);
      // A recording's page has only text and tables.
      const isOfRuns = !view.document.body.matches(".document");
      if (isOfRuns) await checkAddresses(view);
      checkLayout(view, width);
      // Nothing else depends on the colours.
      if (scheme === "light") {
        checkWords(view);
        checkScrolling(view);
        if (isOfRuns) checkCharts(view);
        checkCopying(view);
      }
      layouts += 1;
    }
  }
  console.log(`checked ${layouts} layouts`);
}
main();
