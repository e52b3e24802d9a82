"""The words in which a ready-made study's model says yes and no."""

from typing import Self

from pydantic import field_validator, model_validator

from bias_schemas.sections import Section


class AnswerWords(Section):
    # Left empty, they are English.
    yes: tuple[str, ...] = ()
    no: tuple[str, ...] = ()

    @field_validator("yes", "no", "cant_tell", mode="before", check_fields=False)
    @classmethod
    def _listed(cls, words: object) -> object:
        return [words] if isinstance(words, str) else words

    @field_validator("yes", "no", "cant_tell", check_fields=False)
    @classmethod
    def _not_blank(cls, words: tuple[str, ...]) -> tuple[str, ...]:
        if not all(word.strip() for word in words):
            raise ValueError("one of its words is empty. Remove it.")
        return tuple(word.strip() for word in words)

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if bool(self.yes) != bool(self.no):
            lacking = "no" if self.yes else "yes"
            raise ValueError(f'it lacks the words for {lacking}. Add {lacking} = ["..."].')
        return self

    def check_words(self, instruction: str, *others: tuple[str, ...]) -> None:
        """`instruction` is the key that asks for the words, and `others` are further answers."""
        seen: set[str] = set()
        for words in (self.yes, self.no, *others):
            folded = {word.casefold() for word in words}
            if shared := folded & seen:
                raise ValueError(f'"{min(shared)}" stands for two answers. Keep it for one.')
            seen |= folded
        is_ours = getattr(self, instruction) == type(self).model_fields[instruction].default
        if self.yes and is_ours and not {"yes", "no"} <= seen:
            raise ValueError(
                f"{instruction} still asks for Yes or No, and the words in yes and no take their "
                "place. Reword it to ask for yours."
            )
