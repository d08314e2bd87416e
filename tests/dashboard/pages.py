"""Ways to read and work the dashboard as a user does."""

import re

from playwright.sync_api import expect


def button(scope, label):
    return scope.get_by_role("button", name=label, exact=True)


def figure(page, label):
    return page.locator(f'#figures > div:has(dt:text-is("{label}")) b')


def legend(page, label, chart="prediction"):
    return page.locator(f'#{chart}-chart .u-series:has(.u-label:text-is("{label}")) .u-value')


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


def height_of(page, colour, tolerance=8):
    """How many rows of the main chart's pixels hold one of the theme's colours."""
    script = """(canvas, [name, near]) => {
        const hex = getComputedStyle(canvas).getPropertyValue(name).slice(1).match(/../g);
        const wanted = hex.map((digits) => parseInt(digits, 16));
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const rows = new Set();
        for (let i = 0; i < data.length; i += 4)
            if (data[i + 3] > 128 && wanted.every((v, j) => Math.abs(data[i + j] - v) < near))
                rows.add(Math.floor(i / 4 / canvas.width));
        return rows.size;
    }"""
    return page.locator("#prediction-chart canvas").evaluate(script, [f"--{colour}", tolerance])
