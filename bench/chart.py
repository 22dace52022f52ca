"""Draws ratios as bars, in an SVG that reads well on a light page and on a dark one."""

import math
from html import escape

ROW, TOP, LEFT, WIDTH, RIGHT = 22, 46, 230, 440, 150
GOAL = 2


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def chart(title: str, bars: list[tuple[str, float, str]]) -> str:
    """Each bar has a name, a ratio and a remark."""
    most = math.ceil(max(GOAL, *(ratio for _, ratio, _ in bars)))
    bottom, width = TOP + ROW * len(bars), LEFT + WIDTH + RIGHT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 26}" '
        'role="img" font-family="sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        f'<g font-size="15" font-weight="bold">{text(16, 26, title)}</g>',
    ]
    for tick in range(1, most + 1, 1 + most // 12):
        x = LEFT + WIDTH * tick / most
        shade = "#57606a" if tick == 1 else "#e6e9ec"
        parts.append(f'<path d="M{x:.0f} {TOP - 4}V{bottom}" stroke="{shade}"/>')
        parts.append(text(x, bottom + 16, f"{tick}x", "middle"))
    for number, (name, ratio, remark) in enumerate(bars):
        y, length = TOP + ROW * number, WIDTH * ratio / most
        shade = "#1a6fb5" if round(ratio, 1) >= GOAL else "#c9822b"
        parts.append(text(LEFT - 8, y + 13, name, "end"))
        parts.append(f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="16" fill="{shade}"/>')
        parts.append(text(LEFT + length + 6, y + 13, f"{ratio:.1f}x {remark}"))
    return "\n".join([*parts, "</svg>\n"])
