// A page of rows at a time keeps a thousand scenes quick to open and to search.
for (const gallery of document.querySelectorAll(".gallery")) {
  const PAGE = 10;
  const rows = [...gallery.querySelectorAll(".row")];
  const search = gallery.querySelector("input");
  const [previous, next] = gallery.querySelectorAll("button");
  let start = 0;
  const show = () => {
    const text = search.value.toLowerCase();
    const found = rows.filter((row) => row.dataset.name.toLowerCase().includes(text));
    const page = found.slice(start, start + PAGE);
    for (const row of rows) row.hidden = !page.includes(row);
    previous.disabled = start === 0;
    next.disabled = start + PAGE >= found.length;
    gallery.querySelector("output").textContent = found.length
      ? `${start + 1}–${start + page.length} of ${found.length}`
      : "No such stimulus";
  };
  search.addEventListener("input", () => { start = 0; show(); });
  for (const button of [previous, next]) {
    button.addEventListener("click", () => { start += PAGE * button.dataset.step; show(); });
  }
  gallery.querySelector(".controls").hidden = rows.length <= PAGE;
  show();
}
