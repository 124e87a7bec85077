import re


def figures(report):
    """A report, or its JSON, without what says when and on which files it ran."""
    text = report if isinstance(report, str) else report.to_json()
    return re.sub(r'(?s),\n "(runs|files)": \[.*?\n \]', "", text)
