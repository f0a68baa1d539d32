"use strict";
// Searches and sorts a page's main table. The page holds every row, so that it can be read with no
// script and printed whole. On screen only the first matches are laid out, which keeps it quick.

document.documentElement.classList.add("scripted");

const byId = (id) => document.getElementById(id);
const language = document.documentElement.lang;
const numbers = new Intl.NumberFormat(language);
const unaccented = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

// Puts values into a text such as "{0} of {1}".
const fill = (text, ...values) =>
  text.replace(/\{(\d)\}/g, (_, place) => {
    const value = values[place];
    return typeof value === "number" ? numbers.format(value) : value;
  });

// `prepare` is called with each row before it is shown.
function startListing(prepare) {
  const table = byId("listing");
  const [body] = table.tBodies;
  const [search, filter, more, clear] = ["search", "filter", "more", "clear"].map(byId);
  const step = Number(table.dataset.step);
  const texts = new Map();
  let rows = [...body.rows];
  let shown = [];
  let limit = step;

  function textOf(row) {
    if (!texts.has(row)) {
      const cells = [...row.children].filter((cell) => cell.className !== "decision");
      texts.set(row, cells.map((cell) => unaccented(cell.textContent)));
    }
    return texts.get(row);
  }

  // The words may come in any order in a name. Elsewhere "loja 12" must not find loja 02 on the 12th.
  function finds(row, words) {
    const cells = textOf(row);
    const phrase = words.join(" ");
    const name = () => cells[0].slice(0, row.firstElementChild.firstChild.textContent.length);
    return cells.some((cell) => cell.includes(phrase)) || words.every((word) => name().includes(word));
  }

  function show() {
    const words = unaccented(search.value).split(/\s+/).filter(Boolean);
    const tag = filter?.value;
    const hasTag = ({ dataset }) => (dataset.choice ?? "undecided") === tag || dataset.tags.split(" ").includes(tag);
    const matches = rows.filter((row) => (!tag || hasTag(row)) && (!words.length || finds(row, words)));
    const next = new Set(matches.slice(0, limit));
    for (const row of shown) row.classList.toggle("shown", next.has(row));
    shown = [...next];
    for (const row of shown) {
      prepare(row);
      row.classList.add("shown");
    }
    more.hidden = matches.length <= limit;
    clear.hidden = !tag && !words.length;
    byId("matches").textContent = fill(byId("matches").dataset.text, matches.length, rows.length);
    more.textContent = fill(more.dataset.text, matches.length - shown.length);
  }

  function ask(text, tag) {
    search.value = text;
    if (filter) filter.value = tag;
    // In a long list each keystroke brings other rows, and a screenful of them is enough.
    limit = text && rows.length > 5 * step ? step / 4 : step;
    show();
  }

  function sortBy(heading) {
    const opposite = { ascending: "descending", descending: "ascending" };
    const order = opposite[heading.getAttribute("aria-sort")] ?? heading.dataset.first;
    for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", order);
    const { compare } = new Intl.Collator(language, { numeric: true });
    const keyed = rows.map((row) => {
      const cell = row.children[heading.cellIndex];
      return { row, key: cell.dataset.sort ?? cell.textContent };
    });
    keyed.sort((a, b) => (order === "ascending" ? compare(a.key, b.key) : compare(b.key, a.key)));
    rows = keyed.map(({ row }) => row);
    body.replaceChildren();
    for (const row of rows) body.append(row);
    show();
  }

  for (const heading of table.querySelectorAll("th[data-first]")) {
    const button = document.createElement("button");
    // A button is left out where a printed table repeats its headings.
    heading.dataset.printed = heading.textContent;
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(heading));
    heading.append(button);
  }
  const update = () => ask(search.value, filter?.value);
  search.addEventListener("input", update);
  filter?.addEventListener("change", update);
  clear.addEventListener("click", () => {
    ask("", "");
    search.focus();
  });
  more.addEventListener("click", () => {
    limit += step;
    show();
    const first = shown[limit - step];
    first?.querySelector("a, input")?.focus();
  });
  // A link in a card leads to a row that may not be on screen yet.
  document.querySelector(".cards")?.addEventListener("click", ({ target }) => {
    const row = target.hash && byId(target.hash.slice(1));
    if (target.dataset.filter) ask("", target.dataset.filter);
    else if (row && !shown.includes(row)) ask(row.dataset.login, "");
  });
  // The rows' text is read a little at a time before the first search needs it.
  (function readAhead(all, start) {
    all.slice(start, start + 200).forEach(textOf);
    if (start < all.length) setTimeout(readAhead, 0, all, start + 200);
  })(rows, 0);
  show();
}

