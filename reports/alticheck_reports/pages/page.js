"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const search = document.getElementById("search");
const buttons = all("[data-filter]");
const FEW = 60; // with no more matches than this, the entries that hold them open

// Text nodes are joined with spaces, so that a word cannot match across two elements.
const texts = new WeakMap();
function textOf(element) {
  if (!texts.has(element)) {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    const parts = [];
    while (walker.nextNode()) parts.push(walker.currentNode.data);
    texts.set(element, parts.join(" ").toLowerCase());
  }
  return texts.get(element);
}

function applyFilters() {
  const words = search.value.toLowerCase().replaceAll("altifigence.", "").split(/\s+/).filter(Boolean);
  const states = buttons.filter((button) => button.getAttribute("aria-pressed") === "true").map((button) => button.dataset.filter);
  const active = words.length + states.length > 0;
  const matches = (element, text) =>
    words.every((word) => text.includes(word)) &&
    (!states.length || states.some((state) => element.dataset.state?.includes(state)));

  const found = new Set();
  const entries = all(".entry");
  for (const entry of entries) {
    const name = textOf(entry.querySelector("summary b"));
    const rows = all(".checks > li", entry);
    for (const row of rows) {
      row.hidden = !matches(row, `${name} ${textOf(row)}`);
      if (!row.hidden) found.add(row.querySelector("code").textContent);
    }
    entry.hidden = rows.every((row) => row.hidden) && !matches(entry, textOf(entry.firstElementChild));
  }
  for (const entry of entries) entry.open = active && found.size <= FEW && !entry.hidden;
  for (const item of all(".item")) item.hidden = !matches(item, textOf(item));
  for (const row of all("[data-follows]")) row.hidden = document.getElementById(row.dataset.follows).hidden;
  for (const group of all(".group")) {
    const members = all(".entry, .item, [data-follows]", group);
    group.hidden = members.length > 0 && members.every((member) => member.hidden);
  }
  const number = entries.length ? found.size : all(".item:not([hidden])").length;
  const noun = entries.length ? "check" : "row";
  document.getElementById("matches").value = active ? `${number} ${noun}${number === 1 ? "" : "s"}` : "";
}

function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.matches("details")) target.open = true;
}

// A cell of the matrix leads to the checks of its tool and clause.
function showCell(cell) {
  const row = cell.parentElement;
  const entry = document.getElementById(row.dataset.follows);
  search.value = `${row.cells[0].textContent} ${cell.closest("table").rows[0].cells[cell.cellIndex].textContent}`;
  for (const button of buttons) button.setAttribute("aria-pressed", "false");
  applyFilters();
  entry.hidden = false;
  for (let group = entry.closest(".group"); group; group = group.parentElement.closest(".group")) group.hidden = false;
  entry.open = true;
  entry.firstElementChild.focus();
}

document.getElementById("controls").hidden = false;
search.addEventListener("input", applyFilters);
for (const button of buttons) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") !== "true");
    applyFilters();
  });
}
if (navigator.clipboard) {
  for (const line of all('[data-label="rerun"]')) {
    const command = line.textContent;
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Copy" });
    button.addEventListener("click", () => navigator.clipboard.writeText(command).then(() => (button.textContent = "Copied")));
    line.append(button);
  }
}
document.addEventListener("click", (event) => {
  const mark = event.target.closest("tr[data-follows] td i");
  if (mark) showCell(mark.parentElement);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});
addEventListener("hashchange", openTarget);
openTarget();
