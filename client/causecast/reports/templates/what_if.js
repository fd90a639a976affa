// Users' text only ever goes through textContent and Option, so it stays text.
const element = (id) => document.getElementById(id);
const { outcome, isAmount, byCount, treatments } = JSON.parse(element("answers").textContent);
const percent = (value) => `${(100 * value).toFixed(1)}%`;
const events = (value) =>
  value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : value < 100 ? 1 : 0 });
const signed = (value, size) => `${value < 0 ? "\u2212" : "+"}${size(Math.abs(value))}`;
const points = (value) => (100 * value).toFixed(1);
const item = (textContent) => Object.assign(document.createElement("li"), { textContent });
const BARS = {
  count: { keys: ["count_change", "count_low", "count_high"], size: events, unit: isAmount ? outcome : "events" },
  effect: { keys: ["effect", "ci_low", "ci_high"], size: points, unit: "points" },
  spillover: { keys: ["spillover", "spillover_low", "spillover_high"], size: points, unit: "points" },
};

function offer(id, choices, text = (choice) => choice) {
  const select = element(id);
  const before = select.value;
  select.replaceChildren(...[...new Set(choices)].map((one) => new Option(text(one), one)));
  if (choices.includes(before)) select.value = before;
  return select.value;
}

function draw(id, row, rows) {
  const bar = element(id);
  const { keys, size, unit } = BARS[id];
  const [value, low, high] = keys.map((key) => row[key]);
  bar.hidden = value === null;
  if (bar.hidden) return;
  const shared = id === "count" ? keys : [...BARS.effect.keys, ...BARS.spillover.keys];
  const reach = rows.reduce((most, one) => Math.max(most, ...shared.map((key) => Math.abs(one[key]))), 1e-6);
  const place = (x) => 50 + (48 * x) / reach;
  bar.querySelector(".point").style.left = `${place(value)}%`;
  bar.querySelector(".range").style.left = `${place(low)}%`;
  bar.querySelector(".range").style.width = `${place(high) - place(low)}%`;
  bar.querySelector("output").textContent =
    `${signed(value, size)} ${unit} (${signed(low, size)} to ${signed(high, size)})`;
}

function show() {
  const name = offer("treatment", treatments.map((one) => one.name));
  const { rows, checks } = treatments.find((one) => one.name === name);
  const answered = new Set(rows.filter((row) => row.effect !== null).map((row) => row.location));
  const marked = (one) => (answered.has(one) ? one : `${one} (no number)`);
  const place = offer("place", rows.map((row) => row.location), marked);
  const date = offer("date", rows.map((row) => row.date));
  const row = rows.find((one) => one.location === place && one.date === date);
  element("checks").replaceChildren(...checks.map(item));
  element("bars").hidden = row.effect === null;
  if (row.effect === null) {
    element("verdict").textContent =
      `The data holds no comparable case of ${name} in ${place}, so there is no number.`;
    return;
  }
  const [, low, high] = BARS[byCount ? "count" : "effect"].keys.map((key) => row[key]);
  const [what, withheld, applied] = byCount
    ? [isAmount ? "expected amount" : "expected count", events(row.count0), events(row.count1)]
    : ["chance", percent(row.p0), percent(row.p1)];
  element("verdict").textContent =
    `With ${name} in ${place} on ${row.treatment_date}, the ${what} of ${outcome} there on ${date} ` +
    `is ${applied}, against ${withheld} if withheld.` +
    (low * high <= 0 ? " The interval includes no change." : "");
  Object.keys(BARS).forEach((id) => draw(id, row, rows));
}

element("what-if").addEventListener("change", show);
// After Back, a browser may restore the menus once this script has run.
addEventListener("pageshow", () => setTimeout(show));
show();
