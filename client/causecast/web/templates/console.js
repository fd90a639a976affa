// Every page is drawn on the server. This only picks places, sends files and follows a job.
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

one(".copy")?.addEventListener("click", async ({ target }) => {
  if (!navigator.clipboard) return prompt("The address of this page:", location.href);
  await navigator.clipboard.writeText(location.href);
  target.textContent = "Copied";
});

addEventListener("submit", (event) => {
  const { confirm: question } = event.target.dataset;
  if (question && !confirm(question)) event.preventDefault();
  else if (event.target.id !== "upload") document.body.ariaBusy = "true";
});

// After Back, a form shows the plan in the address, and not the one that was typed over it.
addEventListener("pageshow", () => {
  document.body.ariaBusy = null;
  setTimeout(() => one("#plan")?.reset());
});

// The map and the list are two ways to tick the same places.
if (one(".places")) {
  const boxes = all(".places .tick input");
  const shown = () => boxes.filter((box) => !box.parentNode.hidden);
  const outline = () => {
    const ticked = new Set(boxes.filter((box) => box.checked).map((box) => box.value));
    for (const place of all(".places .place")) {
      // The last shape is drawn on top, where its outline is whole.
      if (place.classList.toggle("chosen", ticked.has(place.dataset.place))) place.parentNode.append(place);
    }
    one(".places legend").textContent = `Where (${ticked.size} chosen)`;
    boxes[0].setCustomValidity(ticked.size || one(".earlier :checked") ? "" : "Choose at least one place.");
  };
  one(".places").addEventListener("click", ({ target }) => {
    const box = boxes.find((box) => box.value === target.dataset.place);
    if (box) box.checked = !box.checked;
    if (target.matches(".finder button")) shown().forEach((box) => (box.checked = !!target.value));
    outline();
  });
  one(".finder input").addEventListener("input", ({ target }) => {
    const wanted = target.value.toLowerCase();
    boxes.forEach((box) => (box.parentNode.hidden = !box.value.toLowerCase().includes(wanted)));
  });
  one("#plan").addEventListener("change", outline);
  one("#plan").addEventListener("reset", () => setTimeout(outline));
  outline();
}

// A file is sent as the body, and sent again once the server's question about it is answered.
if (one("#upload")) {
  const [input, status] = [one("#upload input"), one("#sending")];
  let waiting, added, answers;
  const send = () => {
    const request = new XMLHttpRequest();
    const say = (text) => (one("span", status).textContent = `${text} ${waiting[0].name}`);
    const fail = (text) => ((status.hidden = true), (one("#question").textContent = text));
    answers.set("file", waiting[0].name);
    one("#question").replaceChildren();
    status.hidden = false;
    say("Sending");
    request.upload.onprogress = (sent) => (one("progress", status).value = sent.loaded / sent.total);
    request.upload.onload = () => (say("Reading"), one("progress", status).removeAttribute("value"));
    request.onerror = () => fail("The file could not be sent. Try again.");
    request.onload = () => {
      if (request.status !== 200) {
        const page = parse(request.responseText);
        fail("");
        one("#question").append(one(".refusal, .empty", page) ?? "The file could not be read.");
        return one("#question button")?.focus();
      }
      const next = new URL(request.responseURL);
      answers = new URLSearchParams(location.search);
      waiting.shift();
      if (waiting.length) return added.push(next.pathname.split("/").pop()), send();
      added.forEach((name) => next.searchParams.append("with", name));
      location.assign(next);
    };
    request.open("POST", `/start?${answers}`);
    request.send(waiting[0]);
  };
  input.addEventListener("change", () => {
    // The largest is taken for the main table, and goes last.
    waiting = [...input.files].sort((a, b) => a.size - b.size);
    [added, answers, input.value] = [[], new URLSearchParams(location.search), ""];
    if (waiting.length) send();
  });
  one("#upload").addEventListener("submit", (event) => {
    event.preventDefault();
    answers.set(event.submitter.name, event.submitter.value);
    send();
  });
}

// Only the progress is replaced, so that the keyboard's focus stays on Cancel.
if (one("#progress")) {
  const poll = async () => {
    const reply = await fetch(location.href, { redirect: "manual" }).catch(() => null);
    const now = reply && one("#progress", parse(await reply.text()));
    if (reply && !now) return location.reload();
    if (now && now.innerHTML !== one("#progress").innerHTML) one("#progress").replaceChildren(...now.childNodes);
    setTimeout(poll, 700);
  };
  setTimeout(poll, 400);
}
