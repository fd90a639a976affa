// Shows the answer for the chosen treatment and place. The address holds the choice, so that it
// survives Back and a reload, and can be sent on.
const menus = [...document.querySelectorAll("#what-if select")];

function show() {
  for (const choice of document.querySelectorAll(".choice")) {
    choice.hidden = menus.some((menu) => choice.dataset[menu.id] !== menu.value);
  }
}

function readAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  for (const menu of menus) {
    menu.value = wanted.get(menu.id);
    menu.selectedIndex = Math.max(menu.selectedIndex, 0);
  }
  show();
}

document.getElementById("what-if").addEventListener("change", () => {
  show();
  location.hash = new URLSearchParams(menus.map((menu) => [menu.id, menu.value]));
});
addEventListener("hashchange", readAddress);
addEventListener("pageshow", readAddress);
