const names = new Intl.Collator("en", { numeric: true });
// An error that is not a number ranks with the infinite ones.
const toNumber = (text) => parseFloat(text.replace(/∞|NaN/, "Infinity"));

function sortBy(header, rows) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = header.classList.contains("number")
    ? (a, b) => toNumber(a) - toNumber(b) || 0
    : names.compare;
  const keyed = rows.map((row) => ({ row, key: row.cells[header.cellIndex].textContent }));
  // Empty cells come last in both directions.
  keyed.sort((a, b) => !a.key - !b.key || sign * compare(a.key, b.key));
  const body = header.closest("table").tBodies[0];
  // Rows leave a table much faster all at once than one by one.
  body.replaceChildren();
  for (const { row } of keyed) body.append(row);
}

function makeSortable(table) {
  const rows = [...table.tBodies[0].rows];
  if (rows.length < 2) return;
  for (const header of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    header.addEventListener("click", () => sortBy(header, rows));
  }
}

// Name the layer under the pointer, and go to its row on a click.
function followPointer(plot, table) {
  const rows = [...table.tBodies[0].rows];
  const titles = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  const [area, cursor, readout] = ["svg", ".cursor", "output"].map((s) => plot.querySelector(s));
  const positionOf = (event) => {
    const { left, width } = area.getBoundingClientRect();
    const position = Math.floor(((event.clientX - left) / width) * rows.length);
    return Math.max(0, Math.min(rows.length - 1, position));
  };
  area.addEventListener("pointermove", (event) => {
    const position = positionOf(event);
    const cell = (title) => rows[position].cells[titles.indexOf(title)]?.textContent;
    const figures = ["Own", "Allowed", "Inherited"]
      .filter(cell)
      .map((title) => `${title.toLowerCase()} ${cell(title)}`);
    readout.value = [`${cell("Index")} ${cell("Operator")}`, ...figures].join(" · ");
    for (const end of ["x1", "x2"]) {
      cursor.setAttribute(end, `${((position + 0.5) / rows.length) * 100}%`);
    }
    cursor.setAttribute("visibility", "visible");
  });
  area.addEventListener("pointerleave", () => {
    readout.value = "";
    cursor.setAttribute("visibility", "hidden");
  });
  area.addEventListener("click", (event) => {
    if (!event.target.closest("a")) location.hash = rows[positionOf(event)].id;
  });
}

document.querySelectorAll("table").forEach(makeSortable);
const plot = document.getElementById("plot");
if (plot) followPointer(plot, document.getElementById("layer-table"));
