"""Reads cltop's files with other people's libraries, and prints what they saw as JSON."""

import json
import sys


def schema(schema_file, *files):
    from jsonschema import Draft202012Validator

    rules = json.load(open(schema_file))
    Draft202012Validator.check_schema(rules)
    validator = Draft202012Validator(rules)
    return [
        f"{file}: {error.json_path}: {error.message[:200]}"
        for file in files
        for error in validator.iter_errors(json.load(open(file)))
    ]


def csv(file):
    import pandas

    table = pandas.read_csv(file)
    numeric = [name for name in table if pandas.api.types.is_numeric_dtype(table[name])]
    return {"numeric": numeric, "rows": json.loads(table.to_json(orient="records"))}


def hlog(file):
    from hdrh.histogram import HdrHistogram
    from hdrh.log import HistogramLogReader

    reader = HistogramLogReader(file, HdrHistogram(1, 1 << 50, 2))
    rows = []
    while histogram := reader.get_next_interval_histogram():
        rows.append(
            {
                "tag": histogram.get_tag(),
                "count": histogram.get_total_count(),
                "p50": histogram.get_value_at_percentile(50),
            }
        )
    return rows


json.dump(globals()[sys.argv[1]](*sys.argv[2:]), sys.stdout)
