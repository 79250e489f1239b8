"""Open a page in headless Chromium, with no network, and ask it about itself."""

import html
import json
import re
import shutil
import subprocess

import pytest

_PROBE = """
<script>
addEventListener("load", () => {
  document.querySelectorAll("details").forEach(table => table.open = true);
  const all = selector => [...document.querySelectorAll(selector)];
  const facts = {
    title: document.title,
    text: document.body.innerText,
    headings: all("h2").map(heading => heading.innerText),
    imageWidths: all("img").map(image => image.naturalWidth),
    scripts: document.scripts.length - 1,
    requests: performance.getEntriesByType("resource").map(entry => entry.name),
    deadLinks: all("a").filter(link => !document.querySelector(link.hash)).length,
    overflow: document.documentElement.scrollWidth - innerWidth,
    clipped: all(".scroll").filter(box => box.scrollWidth > box.clientWidth + 1)
      .map(box => box.parentNode.id),
  };
  document.body.innerHTML = "<output></output>";
  document.querySelector("output").textContent = JSON.stringify(facts);
});
</script>
"""


def chromium(scratch, *arguments):
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("Chromium is not installed.")
    # Chromium's own sandbox cannot start as root in a container.
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--window-size=1366,768"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={scratch / 'profile'}"]
    done = subprocess.run(
        [program, *flags, *arguments], capture_output=True, timeout=180, check=True
    )
    return done.stdout.decode()


def seen_in_browser(page, scratch):
    """The page is copied first, so it has none of its neighbouring files."""
    alone = scratch / "alone.html"
    alone.write_text(page.read_text(encoding="utf-8") + _PROBE, encoding="utf-8")
    dom = chromium(scratch, "--dump-dom", alone.as_uri())
    return json.loads(html.unescape(re.search("<output>(.*)</output>", dom, re.DOTALL)[1]))
