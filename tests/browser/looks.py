"""What every page must be, on any screen and on paper."""

NASTY = "</script><img src=x onerror=alert(1)>$x^$"
SCREENS = [(1280, "screen"), (600, "screen"), (360, "screen"), (718, "print")]
"""718 pixels is A4 less its margins."""
FAULTS = """() => {
  const faults = [], shown = (selector) =>
    [...document.querySelectorAll(selector)].filter((one) => one.checkVisibility());
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  if (document.images.length) faults.push("a user's text became an image");
  for (const one of shown("td, tbody th, figure > *, .rows > *, svg text, input, select, button")) {
    const { left, right, width, height } = one.getBoundingClientRect();
    const frame = (one.closest("section, .panel") ?? document.body).getBoundingClientRect();
    const name = `${one.tagName} ${one.textContent.slice(0, 30)}`;
    const isOut = width && (left < frame.left - 1 || right > frame.right + 1);
    const isCut = one.matches("td, th") && one.scrollWidth > one.clientWidth + 1;
    if (isOut || isCut) faults.push(`${name} does not fit`);
    if (one.matches("text") && width && height < 11.5) faults.push(`${name} is too small`);
  }
  for (const row of shown("thead tr")) {
    const names = [...row.children].map((one) => one.textContent);
    if (new Set(names).size < names.length) faults.push(`two columns share a name: ${names}`);
  }
  const folded = shown("details:has(table)").length - shown("details table").length;
  if (folded > 0) faults.push("a folded table is not shown");
  return faults;
}"""
UNFOLD = "open => document.querySelectorAll('details').forEach((one) => (one.open = open))"


def assert_whole(page):
    """Nothing is cut off, sticks out or is too small to read. Folded tables print."""
    for width, medium in SCREENS:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=medium)
        page.evaluate(UNFOLD, medium == "screen")
        faults = page.evaluate(FAULTS)
        assert not faults, f"{page.url} at {width} pixels: {faults}"
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 1280, "height": 800})


def headings(page):
    return page.locator("section h2").all_inner_texts()


def cells(scope):
    """The body of a table, as rows of text."""
    return [row.locator("th, td").all_text_contents() for row in scope.locator("tbody tr").all()]


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))
