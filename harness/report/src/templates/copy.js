// @ts-check
// Copies a table for a mail: as text within 72 columns and as HTML, each under the name of its point.
"use strict";

(() => {
  const WIDTH = 72;
  /** The first column is repeated in each part of a table that is cut, so it gets no more than this. */
  const FIRST_WIDTH = 34;

  /**
   * `text` in lines of `width` at most. A longer word is cut.
   * @param {string} text
   * @param {number} width
   */
  function wrap(text, width) {
    const line = new RegExp(`\\S.{0,${width - 1}}(?= |$)|\\S{${width}}`, "gu");
    return [...text].length <= width ? [text] : (text.match(line) ?? []);
  }

  /**
   * What `table` is of, from the outermost part of the page inwards.
   * @param {Element} table
   */
  function titleOf(table) {
    const parts = [];
    for (let part = table.closest("[data-title]"); part; part = part.parentElement?.closest("[data-title]") ?? null) {
      parts.unshift(String(part.getAttribute("data-title")));
    }
    return parts.filter(Boolean);
  }

  /**
   * The lines of `rows`, whose columns line up in a fixed-width font. A table that is too wide is cut into several.
   * @param {HTMLTableCellElement[][]} rows
   */
  function aligned(rows) {
    const width = (/** @type {number} */ column, /** @type {number} */ most) =>
      Math.min(most, Math.max(...rows.map((row) => [...row[column].textContent].length)));
    const first = width(0, FIRST_WIDTH);
    const widths = rows[0].map((_, column) => (column ? width(column, WIDTH - first - 2) : first));
    const parts = [[0]];
    for (let column = 1, used = first; column < widths.length; column += 1) {
      if (used + 2 + widths[column] > WIDTH) {
        parts.push([0]);
        used = first;
      }
      used += 2 + widths[column];
      parts[parts.length - 1].push(column);
    }
    const linesOf = (/** @type {HTMLTableCellElement[]} */ row, /** @type {number[]} */ columns) => {
      const cells = columns.map((column) => wrap(row[column].textContent, widths[column]));
      const pad = (/** @type {number} */ column, text = "") =>
        text[row[column].matches(".n") ? "padStart" : "padEnd"](widths[column]);
      return Array.from({ length: Math.max(...cells.map((cell) => cell.length)) }, (_, line) =>
        columns.map((column, index) => pad(column, cells[index][line])).join("  ").trimEnd(),
      );
    };
    return parts.flatMap((columns) => ["", ...rows.flatMap((row) => linesOf(row, columns))]);
  }

  /**
   * A table that needs none of the page's styles.
   * @param {string[]} title
   * @param {string[]} notes
   * @param {HTMLTableRowElement[]} rows
   */
  function asHtml(title, notes, rows) {
    const table = document.createElement("table");
    table.setAttribute("cellpadding", "4");
    table.createCaption().textContent = title.join("; ");
    const body = table.createTBody();
    for (const row of rows) {
      const copy = body.insertRow();
      for (const cell of row.cells) {
        const own = copy.appendChild(document.createElement(cell.tagName));
        own.textContent = cell.textContent;
        own.setAttribute("align", cell.matches(".n") ? "right" : "left");
      }
    }
    const paragraph = (/** @type {string} */ textContent) => Object.assign(document.createElement("p"), { textContent });
    return [table, ...notes.map(paragraph)].map((part) => part.outerHTML).join("");
  }

  // A selection of several rows of one table is copied with its headings, and so is the whole by its button.
  document.addEventListener("copy", (event) => {
    const selection = getSelection();
    const common = selection?.rangeCount ? selection.getRangeAt(0).commonAncestorContainer : null;
    const table = common instanceof Element ? common.closest(".table")?.querySelector("table") : null;
    const selected = [...(table?.rows ?? [])].filter((row) => selection?.containsNode(row, true));
    if (!table || selected.length < 2) return;
    const [title, rows] = [titleOf(table), [...new Set([table.rows[0], ...selected])]];
    const notes = [...(table.closest(".table")?.querySelectorAll(".note") ?? [])].map((note) => note.textContent);
    const prose = (/** @type {string[]} */ all) => all.flatMap((text) => wrap(text, WIDTH));
    const lines = [...prose(title), ...aligned(rows.map((row) => [...row.cells])), ...prose(notes), ""];
    event.clipboardData?.setData("text/plain", lines.join("\n"));
    event.clipboardData?.setData("text/html", asHtml(title, notes, rows));
    event.preventDefault();
  });

  document.addEventListener("click", ({ target: button }) => {
    if (!(button instanceof Element && button.matches("button.copy"))) return;
    const table = button.parentElement?.querySelector("table");
    if (!table) return;
    getSelection()?.selectAllChildren(table);
    // The Clipboard API is missing on a page that came by plain HTTP, and this is not.
    const copied = document.execCommand("copy");
    if (copied) getSelection()?.removeAllRanges();
    button.textContent = copied ? "Copied" : "Selected: now copy";
    setTimeout(() => (button.textContent = "Copy for a mail"), 2000);
  });
})();
