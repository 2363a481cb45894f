// The page reads without this script, which only filters, sorts and hides.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

for (const figure of all("figure")) {
  const groups = all(".plot g", figure);
  all("input", figure).forEach((box, i) => {
    box.onchange = () => { groups[i].style.display = box.checked ? "" : "none"; };
  });
}

document.getElementById("filter").oninput = (event) => {
  const wanted = event.target.value.toLowerCase();
  for (const section of all("details")) {
    const rows = all("tbody tr", section);
    for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
    section.hidden = rows.every((row) => row.hidden);
    if (wanted) section.open = true;
  }
};

for (const heading of all("th")) {
  heading.onclick = () => {
    const table = heading.closest("table");
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of all("th", table)) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const order = (a, b) =>
      (a.textContent === "") - (b.textContent === "") ||
      sign * ("value" in a.dataset
        ? a.dataset.value - b.dataset.value
        : a.textContent.localeCompare(b.textContent, "en", { numeric: true }));
    const column = heading.cellIndex;
    const rows = all("tbody tr", table).sort((a, b) => order(a.cells[column], b.cells[column]));
    table.tBodies[0].append(...rows);
  };
}
