// Users' text only ever goes through textContent and Option, so it stays text.
const element = (id) => document.getElementById(id);
const { outcome, treatments } = JSON.parse(element("answers").textContent);
const percent = (value) => `${(100 * value).toFixed(1)}%`;
const points = (value) => `${value < 0 ? "\u2212" : "+"}${Math.abs(100 * value).toFixed(1)}`;
const item = (textContent) => Object.assign(document.createElement("li"), { textContent });

function offer(id, choices) {
  const select = element(id);
  const before = select.value;
  select.replaceChildren(...[...new Set(choices)].map((choice) => new Option(choice, choice)));
  if (choices.includes(before)) select.value = before;
  return select.value;
}

function draw(id, value, low, high, reach) {
  const bar = element(id);
  bar.hidden = value === null;
  if (bar.hidden) return;
  const place = (x) => 50 + (48 * x) / reach;
  bar.querySelector(".point").style.left = `${place(value)}%`;
  bar.querySelector(".range").style.left = `${place(low)}%`;
  bar.querySelector(".range").style.width = `${place(high) - place(low)}%`;
  bar.querySelector("output").textContent =
    `${points(value)} points (${points(low)} to ${points(high)})`;
}

function show() {
  const name = offer("treatment", treatments.map((one) => one.name));
  const { rows, checks } = treatments.find((one) => one.name === name);
  const place = offer("place", rows.map((row) => row.location));
  const date = offer("date", rows.map((row) => row.date));
  const row = rows.find((one) => one.location === place && one.date === date);
  element("checks").replaceChildren(...checks.map(item));
  element("bars").hidden = !row || row.effect === null;
  if (element("bars").hidden) {
    element("verdict").textContent = row
      ? `The data holds no comparable case of ${name} in ${place}, so there is no number.`
      : `The effect of ${name} cannot be estimated.`;
    return;
  }
  const caveat = row.ci_low * row.ci_high <= 0 ? " The interval includes no change." : "";
  element("verdict").textContent =
    `With ${name} in ${place}, the chance of ${outcome} there on ${date} goes from ` +
    `${percent(row.p0)} to ${percent(row.p1)}.${caveat}`;
  const limits = ["ci_low", "ci_high", "spillover_low", "spillover_high"];
  const reach = Math.max(1e-6, ...rows.flatMap((one) => limits.map((key) => Math.abs(one[key]))));
  draw("effect", row.effect, row.ci_low, row.ci_high, reach);
  draw("spillover", row.spillover, row.spillover_low, row.spillover_high, reach);
}

element("what-if").addEventListener("change", show);
show();
