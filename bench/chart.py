"""Draws times as bars."""

from xml.sax.saxutils import escape

_WIDTH, _LABELS, _LONGEST_BAR, _ROW = 760, 250, 370, 30


def draw(title: str, seconds: dict[str, float]) -> str:
    """An SVG file. The first bar is ours."""
    ours, longest = next(iter(seconds.values())), max(seconds.values())
    height = _ROW * (len(seconds) + 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" '
        'font-family="sans-serif" font-size="14" role="img">',
        f'<rect width="{_WIDTH}" height="{height}" fill="white"/>',
        f'<text x="12" y="26" font-weight="bold">{escape(title)}</text>',
    ]
    for row, (name, time) in enumerate(sorted(seconds.items(), key=lambda item: item[1])):
        top, length = _ROW * row + 44, _LONGEST_BAR * time / longest
        colour = "#1f6feb" if time == ours else "#8c959f"
        parts += [
            f'<text x="{_LABELS - 10}" y="{top + 15}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{_LABELS}" y="{top}" width="{length:.1f}" height="20" fill="{colour}"/>',
            f'<text x="{_LABELS + length + 8:.1f}" y="{top + 15}">{time * 1e3:,.0f} ms</text>',
        ]
    return "\n".join([*parts, "</svg>", ""])
