"""Ways to read and work the dashboard as a user does."""

import re
import subprocess

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)><b>it's bold</b>"


def button(scope, label):
    return scope.get_by_role("button", name=label, exact=True)


def figure(page, label):
    return page.locator(f'#figures > div:has(dt:text-is("{label}")) b')


def legend(page, label, chart="prediction"):
    return page.locator(f'#{chart}-chart .legend div:has(dt:text-is("{label}")) dd')


def number(locator):
    return float(locator.inner_text().replace(",", ""))


def point_at(page, share):
    """Move the mouse to a share of the main chart's width."""
    area = page.locator("#prediction-chart .u-over")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + share * box["width"], box["y"] + 50)


def drag(page, start, end):
    point_at(page, start)
    page.mouse.down()
    point_at(page, end)
    page.mouse.up()
    page.mouse.move(0, 0)


def hold(page, pattern):
    """Keep the requests that match from the service. Each route in the list can be continued."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def listed(page):
    return page.locator("#sessions b")


def expect_charted(page, step):
    expect(legend(page, "Step")).to_have_text(re.compile(f"^{step:,} at "))


def answer(page, label):
    button(page.get_by_role("dialog"), label).click()
    expect(page.get_by_role("dialog")).to_be_hidden()


def unlock(page, key):
    page.get_by_role("dialog").locator("input").fill(key)
    page.keyboard.press("Enter")


def height_of(page, colour, tolerance=8, within=(0, 1)):
    """How many rows of pixels, in a stretch of the main chart, hold a colour of the theme."""
    script = """(canvas, [name, near, [from, to]]) => {
        const hex = getComputedStyle(canvas).getPropertyValue(name).slice(1).match(/../g);
        const wanted = hex.map((digits) => parseInt(digits, 16));
        const area = [from * canvas.width, 0, (to - from) * canvas.width, canvas.height];
        const { data, width } = canvas.getContext("2d").getImageData(...area);
        const rows = new Set();
        for (let i = 0; i < data.length; i += 4)
            if (data[i + 3] > 128 && wanted.every((v, j) => Math.abs(data[i + j] - v) < near))
                rows.add(Math.floor(i / 4 / width));
        return rows.size;
    }"""
    return page.locator("#prediction-chart canvas").evaluate(
        script, [f"--{colour}", tolerance, within]
    )


def is_cut_off(locator):
    """Whether any of these holds more than it shows, or reaches past the window."""
    script = """(nodes) => nodes.some((node) =>
        node.scrollWidth > node.clientWidth || node.getBoundingClientRect().right > innerWidth)"""
    return locator.evaluate_all(script)


def value_axis(page):
    """The labels of the main chart's value axis, as they are next painted on its canvas."""
    script = """(canvas) => new Promise((resolve) => {
        const [context, labels] = [canvas.getContext("2d"), new Set()];
        context.fillText = (text) => {
            if (context.textAlign === "right") labels.add(text);
            setTimeout(() => resolve([...labels]));
        };
        document.getElementById("span").dispatchEvent(new Event("change"));
    })"""
    labels = page.locator("#prediction-chart canvas").evaluate(script)
    return [float(label.replace(",", "")) for label in labels]


def run_shown_commands(box):
    subprocess.run(["sh", "-ec", box.inner_text()], check=True, capture_output=True)
