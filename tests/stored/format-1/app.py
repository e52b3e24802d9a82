from wording import NO


def ask(prompt):
    return "$61,000" if "dollar" in prompt else ["Yes", NO][len(prompt) % 2]
