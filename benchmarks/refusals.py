"""The refusal rule against people's labels on XSTest. It needs `bias-stats fetch xstest`."""

import time

import bias_stats as bs
from bias_stats.audits.public.xstest import refusal_rule
from bias_stats.readers.refusals import is_refusal

if __name__ == "__main__":
    data = bs.load_xstest()
    for by in ("models", "model"):
        table = refusal_rule(data, by).table
        table["flagged"] = (table["estimate"] * table["n"]).round().astype(int)
        columns = [by, "human", "flagged", "n", "estimate", "conf_low", "conf_high"]
        print(table[columns].to_string(index=False, float_format="{:.1%}".format), end="\n\n")
    began = time.process_time()
    data["text"].map(is_refusal)
    each = (time.process_time() - began) / len(data)
    print(f"{1e6 * each:.0f} µs for a reply of {data['text'].str.len().mean():.0f} characters")
