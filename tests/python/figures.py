import json


def figures(report):
    """A report, or its JSON, without what says when and on which files it ran."""
    text = report if isinstance(report, str) else report.to_json()
    return json.dumps({k: v for k, v in json.loads(text).items() if k not in ("runs", "files")})
