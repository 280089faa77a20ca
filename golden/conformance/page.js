const control = (id) => document.getElementById(id);
const items = [...document.querySelectorAll("[data-words]")].map((element) => ({
  element,
  words: element.dataset.words.toLowerCase(),
  results: element.dataset.results.trim().split(" ").map((pair) => pair.split(":")),
}));

function filter() {
  const words = control("words").value.toLowerCase().split(/\s+/);
  const backend = control("backend").value;
  const verdicts = control("verdict").value;
  const isChosen = ([name, verdict]) =>
    (!backend || name === backend) && (!verdicts || verdicts.split(" ").includes(verdict));
  for (const item of items) {
    const hasWords = words.every((word) => item.words.includes(word));
    item.element.hidden = !(hasWords && item.results.some(isChosen));
  }
  const rows = [...control("matrix").tBodies[0].rows];
  control("shown").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
}

control("filter").addEventListener("input", filter);
control("filter").addEventListener("change", filter);
control("filter").addEventListener("submit", (event) => event.preventDefault());
control("filter").hidden = false;
filter();
