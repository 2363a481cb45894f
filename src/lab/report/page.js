// The page reads without this script, which only filters, sorts and hides.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

for (const box of all(".legend input")) {
  box.onchange = () => {
    for (const group of all("g", box.closest("figure"))) {
      if (group.dataset.series === box.value) group.style.display = box.checked ? "" : "none";
    }
  };
}

for (const filter of all("#filter")) {
  filter.oninput = () => {
    const wanted = filter.value.toLowerCase();
    for (const section of all(".filtered")) {
      const rows = all("tbody tr", section);
      for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
      section.hidden = rows.every((row) => row.hidden);
      if (wanted) for (const table of all(".rows", section)) table.open = true;
    }
  };
}

for (const heading of all("thead th")) {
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
