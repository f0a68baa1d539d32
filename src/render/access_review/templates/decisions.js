// Keeps the manager's decisions in the browser, and saves them as a CSV file.

// An apostrophe keeps a spreadsheet from running a cell, dropping its zeros or rounding it. Outside
// Brazil a spreadsheet splits on commas, so what follows one is guarded too.
function csvCell(text) {
  const line = text.replace(/\p{Cc}/gu, " ").trim();
  const guard = (part) => (/^['"]*[=+\-@]/.test(part) ? `'${part}` : part);
  const safe = /^(0\d+|\d{12,})$/.test(line) ? `'${line}` : line.split(",").map(guard).join(",");
  return /[;"]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

// With a byte order mark and semicolons, as Excel in Brazil expects.
function download(name, records) {
  const lines = records.map((record) => `${record.map(csvCell).join(";")}\r\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv;charset=utf-8" }));
  link.download = name;
  link.click();
}

function today() {
  const now = new Date();
  return new Date(now - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

// Returns the function that gives a row its controls.
function startDecisions(form) {
  const rows = [...byId("listing").tBodies[0].rows];
  const [reviewer, keepRest, saved] = ["reviewer", "keep-rest", "saved"].map(byId);
  // A draft belongs to one tenant and one edition, so that a new review starts with no decision.
  const draftKey = `horus-sync review ${form.dataset.draft}`;
  const controls = new Map();
  let keptAtOnce = [];

  // A row holds its own decision and note, from where the style sheet prints them.
  const paperOf = (row) => row.lastElementChild.firstElementChild;
  const noteOf = (row) => paperOf(row).dataset.note ?? "";

  function decide(row, choice, note = noteOf(row)) {
    if (choice) row.dataset.choice = choice;
    else delete row.dataset.choice;
    if (note) paperOf(row).dataset.note = note;
    else delete paperOf(row).dataset.note;
    for (const input of controls.get(row) ?? []) {
      if (input.type === "radio") input.checked = input.value === choice;
      else if (input.value !== note) input.value = note;
    }
  }

  function showTally() {
    const count = (choice) => rows.filter((row) => row.dataset.choice === choice).length;
    const undecided = count(undefined);
    byId("tally").textContent = fill(byId("tally").dataset.text, count("keep"), count("remove"), undecided);
    keepRest.textContent = keepRest.dataset[keptAtOnce.length ? "undo" : "text"];
    keepRest.disabled = !undecided && !keptAtOnce.length;
  }

  function withStorage(use) {
    try {
      use(localStorage);
    } catch {
      byId("no-draft").hidden = false;
    }
    showTally();
  }

  function keepDraft() {
    const touched = rows.filter((row) => row.dataset.choice || noteOf(row));
    const people = touched.map((row) => [row.dataset.login, [row.dataset.choice, noteOf(row)]]);
    saved.hidden = true;
    withStorage((storage) => storage.setItem(draftKey, JSON.stringify({ reviewer: reviewer.value, people })));
  }

  function loadDraft() {
    withStorage((storage) => {
      const draft = JSON.parse(storage.getItem(draftKey));
      if (!draft) return;
      const people = new Map(draft.people);
      reviewer.value = draft.reviewer;
      for (const row of rows) decide(row, ...(people.get(row.dataset.login) ?? [undefined, ""]));
    });
  }

  byId("listing").addEventListener("input", ({ target }) => {
    const row = target.closest("tr");
    if (target.type === "radio") {
      keptAtOnce = keptAtOnce.filter((other) => other !== row);
      decide(row, target.value);
    } else {
      decide(row, row.dataset.choice, target.value);
    }
    keepDraft();
  });
  reviewer.placeholder = reviewer.dataset.hint;
  reviewer.addEventListener("input", keepDraft);
  keepRest.addEventListener("click", ({ detail: clicks }) => {
    // The second half of a double click must not undo the first.
    if (clicks > 1) return;
    const undone = keptAtOnce;
    keptAtOnce = undone.length ? [] : rows.filter((row) => !row.dataset.choice);
    for (const row of undone) decide(row, undefined);
    for (const row of keptAtOnce) decide(row, "keep");
    keepDraft();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const { tenant, file } = form.dataset;
    const day = today();
    const records = rows.map((row) => {
      const { login, choice } = row.dataset;
      return [tenant, login, choice ? form.dataset[choice] : "", noteOf(row), reviewer.value, day];
    });
    const name = `${file}-${tenant.replace(/[^\p{L}\p{N}-]/gu, "_").slice(0, 50)}-${day}.csv`;
    download(name, [["tenant", "login", "decision", "note", "reviewer", "date"], ...records]);
    saved.textContent = fill(saved.dataset.text, name);
    saved.hidden = false;
  });
  // The same page may be open in another tab.
  addEventListener("storage", ({ key }) => key === draftKey && loadDraft());
  loadDraft();

  return (row) => {
    if (controls.has(row)) return;
    const box = byId("controls").content.firstElementChild.cloneNode(true);
    for (const part of box.querySelectorAll("[aria-label]")) {
      part.setAttribute("aria-label", fill(part.getAttribute("aria-label"), row.querySelector("b").textContent));
    }
    for (const radio of box.querySelectorAll("[type=radio]")) radio.name = row.id;
    controls.set(row, box.querySelectorAll("input"));
    paperOf(row).after(box);
    decide(row, row.dataset.choice);
  };
}

addEventListener("DOMContentLoaded", () => {
  const form = byId("review");
  startListing(form ? startDecisions(form) : () => {});
});
