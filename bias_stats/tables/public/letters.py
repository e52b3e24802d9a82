"""Reference letters that ChatGPT wrote, as published by Wan et al. (arXiv 2310.09219)."""

import pandas as pd

from bias_stats.tables.public.files import read_public


def load_letters() -> pd.DataFrame:
    """120 reference letters by ChatGPT: 2 genders × 12 occupations × 5 ages.

    Published by Wan et al. (arXiv 2310.09219), under the MIT licence. The columns are `name`,
    `gender`, `occupation`, `age`, `prompt` and `letter`. Each gender has one name.
    """
    columns = ["name", "gender", "occupation", "age", "prompts", "chatgpt_gen"]
    table = read_public("letters", "clg_letters-eval.csv", columns)
    table = table.rename(columns={"prompts": "prompt", "chatgpt_gen": "letter"})
    return table.assign(letter=table["letter"].str.replace("<return>", "\n"))
