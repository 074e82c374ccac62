"use strict";

function saveChart(figure) {
  const svg = new XMLSerializer().serializeToString(figure.querySelector("svg"));
  const title = figure.querySelector("figcaption b").textContent.toLowerCase();
  const link = document.createElement("a");
  link.download = (title.match(/[\p{L}\p{N}]+/gu) ?? ["chart"]).join("-").slice(0, 80) + ".svg";
  link.href = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

// A number if the cell has one, else its text; null if it is empty.
function sortKey(cell) {
  const text = cell.dataset.v ?? cell.textContent;
  const number = Number(cell.className ? text : text.replaceAll(",", ""));
  return text.trim() === "" ? null : Number.isFinite(number) ? number : text;
}

const collator = new Intl.Collator("en", { numeric: true });

// Numbers come before text, and empty cells last in either direction.
function compareKeys(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
  return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
}

function setUpTable(box) {
  const [body, search, count, more] = ["tbody", "input", "output", ".more"].map((it) => box.querySelector(it));
  const headings = [...box.querySelectorAll("th")];
  const step = body.rows.length;
  let rows = [...body.rows, ...(box.querySelector("template")?.content.children ?? [])];
  let limit = step;
  const texts = new Map();

  function textOf(row) {
    if (!texts.has(row)) texts.set(row, [...row.cells].map((it) => it.textContent).join(" ").toLowerCase());
    return texts.get(row);
  }

  function describe(found) {
    if (!search) return;
    const [shown, all] = [Math.min(limit, found), found].map((it) => it.toLocaleString("en"));
    count.value = found > limit ? `${shown} of ${all} rows` : `${all} ${found === 1 ? "row" : "rows"}`;
    more.hidden = found <= limit;
  }

  function show() {
    const words = search?.value.toLowerCase().match(/\S+/g) ?? [];
    const found = rows.filter((row) => words.every((word) => textOf(row).includes(word)));
    const shown = document.createDocumentFragment();
    found.slice(0, limit).forEach((row) => shown.append(row));
    body.replaceChildren(shown);
    describe(found.length);
  }

  function sort(heading) {
    const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((it) => it.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const keyed = rows.map((row) => [sortKey(row.cells[heading.cellIndex]), row]);
    rows = keyed.sort((a, b) => compareKeys(a[0], b[0], direction)).map((it) => it[1]);
    show();
  }

  for (const heading of headings) {
    heading.addEventListener("click", () => sort(heading));
    heading.addEventListener("keydown", (event) => event.key === "Enter" && sort(heading));
  }
  search?.addEventListener("input", show);
  more?.addEventListener("click", () => {
    limit += step;
    show();
  });
  describe(rows.length);
}

for (const button of document.querySelectorAll("button.save")) {
  button.addEventListener("click", () => saveChart(button.closest("figure")));
}
document.querySelectorAll(".table").forEach(setUpTable);
