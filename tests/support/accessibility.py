"""WCAG 2.2 AA checks with axe-core."""

import os
from pathlib import Path

import pytest

AXE_PATH = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
AUDIT_SCRIPT = """async () => {
    const messages = [];
    const root = document.documentElement, originalTheme = root.dataset.theme;
    // Only colours differ between the themes.
    for (const [theme, options] of [["light", {rules: {"target-size": {enabled: true}}}], ["dark", {runOnly: ["color-contrast", "link-in-text-block"]}]]) {
        root.dataset.theme = theme;
        const {violations} = await axe.run({...options, resultTypes: ["violations"], preload: false});
        messages.push(...violations.map(v => `${theme}: ${v.id}: ${v.nodes.map(n => n.target).join(", ")}`));
    }
    root.dataset.theme = originalTheme;
    return messages;
}"""  # noqa: E501


def assert_accessible(page):
    """Assert that `page` has no axe-core violations in the light or the dark theme."""
    if not AXE_PATH.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("axe-core is not installed: run `npm ci`")
    page.evaluate(AXE_PATH.read_text(encoding="utf-8"))
    violations = page.evaluate(AUDIT_SCRIPT)
    assert violations == [], f"{page.url}: {violations}"
