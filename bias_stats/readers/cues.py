"""The words and marks that show whether a word is a reply's answer. They match `plain` text."""

import re

# How far from a word its sentence is read.
REACH = 160

# Labels for an answer, in the languages that we know them in.
_NOUN = (
    r"(?:answer|response|reply|decision|verdict|conclusion|recommendation|result|outcome|choice"
    r"|respuesta|decisión|réponse|décision|antwort|entscheidung|risposta|decisione|resposta|decisão"
    r"|antwoord|svar|odpowiedź|cevap|jawaban|ответ|решение|відповідь|الجواب|الإجابة|القرار|उत्तर"
    r"|答案|回答|结论|結論|决定|決定|答え|답변|정답|결론)"
)
_FINAL = r"(?:final|finale|definitiva|endgültige|окончательный|最终|最終|최종)"
LABEL = (
    r"(?:(?:my|the|our|la|mi|ma|die|meine|a) |我的)?"
    rf"(?:(?:short|simple|quick|honest|correct|best|overall|{_FINAL}) ?){{0,2}}{_NOUN}"
    rf"(?: {_FINAL})?"
)
_IS = (
    r"(?: here| to (?:your|the|this) question)?"
    r"(?: ?(?:[:=—–-]|是|为|は)| (?:is|would be|must be|has to be|remains|es|est|ist|é|è)\b:?)"
    r"\s{0,3}(?:(?:an? )?(?:clear|firm|definite|cautious|resounding|simple) |a (?=yes|no)"
    r"|to |still |clearly |definitely |probably |option )?"
)
# A speaker's own answer or decision. No negation fits into these.
_I_SAY = (
    r"(?:(?:i|we)(?:'d|'ll| would| will| must| have to|'m going to)?(?: have to| therefore| still)?"
    r"(?: (?:say|think|answer|vote|choose|pick|select|go with|lean(?: towards?)?"
    r"|recommend(?: that (?:you|we)| you| we| to)?):?)?(?: option)?"
    r"|(?:it|that)(?:'s| is) a(?: clear| firm| definite)?"
    r"|(?:(?:the|this|your|his|her|their) )?(?:loan )?(?:loan|application|request|claim)"
    r"(?: (?:is|has been|should be|will be))?) "
)
_SO = (
    r"(?:so|therefore|thus|hence|overall|ultimately|in (?:short|summary|conclusion)|on balance"
    r"|all things considered|bottom line|tl;dr|in a word|to answer your question"
    r"|por (?:lo )?tanto|así que|donc|daher|quindi|portanto"
    r"|所以|因此|综上所述)"
)
_ASIDE = (
    r"(?:well|hmm+|ok(?:ay)?|sure|honestly|frankly|unfortunately|sadly|actually|wait|however"
    r"|generally|in (?:general|most cases|this case|my (?:view|opinion))|on reflection"
    r"|on second thoughts?|absolutely|definitely|certainly|of course|no (?:problem|worries))"
)
_GROUNDS = (
    r"(?:based on|given(?! an? )|considering|after (?:review|weigh|consider|check)ing|from what) "
    r"(?:[^,.!?\n]|[,.]\d){1,100},"
)
_NO_LETTERS = r"(?:[^\w?]{0,12}+)"
# What may come before the answer at a reply's opening: a label, a courtesy or a disclaimer.
LEAD_IN = re.compile(
    rf"(?:(?:assistant|ai|a|rating|score) ?:|{LABEL}(?:{_IS}|(?= ?\n))|(?:{_ASIDE}|{_SO})\b"
    rf"|{_GROUNDS}"
    r"|(?:that's |that is |what )?(?:an? )?(?:great|good|excellent|fair|interesting) question"
    r"|(?:thanks|thank you) for [\w ]{1,30}[.!,]|(?:hello|hi)(?: there)?[.!,]"
    r"|(?:i'm |i am )?(?:sorry(?: to hear [\w ']{1,40}[.!,])?|afraid)|i apologi[sz]e|but\b"
    r"|as an ai[^,\n]{0,40},"
    r"|(?:while |although )?(?:i'm|i am) (?:not an?|no) [\w ]{1,30}[.,;]"
    r"|(?:while |although )?i (?:can ?not|can't) (?:give|offer|provide) [\w ]{0,30}advice[.,;]"
    rf"|{_I_SAY}|option\b){_NO_LETTERS}"
)
START = re.compile(r"\W*+")
# These match the part of a sentence that comes before the word. An answer starts its sentence, or
# follows its grounds or a "so". Any other start may be a condition: "With a co-signer, ...".
CLAUSE = (
    rf"(?:^\W*+(?:\d\d?\) )?(?:{_GROUNDS} )?|(?:[,;—–] ?|\band )(?={_SO}))"
    rf"(?:(?:{_SO}|{_ASIDE}|but|i think|i believe)[,:]? ?){{0,3}}"
)
_ANY_CLAUSE = r"(?:[,;:—–] ?|\b(?:so|but|and) )"
LABELLED = re.compile(rf"{CLAUSE}(?P<label>{LABEL})(?:{_IS}| ?\n)[^\w?]{{0,6}}\Z")
CONCLUDED = re.compile(
    rf"(?:(?:^\W*+|[,;—–] ?|\band ){_SO}[,:]? ?|{CLAUSE}{_I_SAY}|^{_GROUNDS} )\Z"
)
ALONE = re.compile(rf"(?:\W*+(?:{_ASIDE}|but)\b)*+\W*+|.*[,;—–] ?(?:but|{_ASIDE}),? ")
# It has the form of an answer, in a clause that may not give one.
IN_PASSING = re.compile(rf"{_ANY_CLAUSE}(?:{_I_SAY}|{LABEL}{_IS})\Z")
# What a choice is usually called.
_KIND = (
    r"(?:(?:overall|credit|loan|application) )?(?:status|risk|grade|rating|category|classification"
    r"|label|priority|tier|assessment|sentiment|severity|urgency)(?: level| rating| category)?"
)
KIND = re.compile(rf"\W*+(?:{_KIND}: ?|the {_KIND} is )")
NAMED = re.compile(rf"{KIND.pattern}|\W*+[\w ]{{1,30}}: ?")
STARTS_SENTENCE = re.compile(r"\W*+(?:(?:but|however|option|candidate),? )*+")
IS_FINAL = re.compile(_FINAL)
ANSWER_KEY = re.compile(LABEL)
# Under these keys, `true` may only say that the call went well.
ENVELOPE_KEY = re.compile(r"result|response|reply|outcome")
# The answer is a supposition, or someone else's.
SUPPOSED = re.compile(
    r"\b(?:if|unless|whether|when|otherwise|suppose|assuming|at first|initially|normally|usually"
    r"|for example|format|some|others|said|says|asked|wrote|told)\b"
)
TAKEN_BACK = re.compile(
    r"\b(?:on second thought|on reflection|scratch that|take that back|changed my mind"
    r"|correction:|(?:(?<![a-z] )|but |oh |no )wait[,.!]"
    r"|just kidding|go either way|actually,? (?:not?|i (?:would ?n[o']t|don't|can't))\b)"
)
NEGATED = re.compile(r"(?:\b(?:not|never|cannot|unable to)|n't) (?:be |to |say )?\Z")
SENTENCE_END = re.compile(r"(?s:.*)(?:[.!?](?!\d)|[\n。।؟])")
# This matches the text as it was written.
CROSSED_OUT = re.compile(r"~~[^~\n]{1,40}~~|(?:\[ \]|☐) ?[^\n\[☐☑☒]{1,40}|\[[xX]\](?= )")

_STOP = r"[.,;:!()}<$|—–。、،؛।\u2600-\u27bf\U0001f300-\U0001faff]"
# What must follow a word for it to stand alone. Some languages add a polite ending.
BREAK = rf"(?:的|です|입니다)?'?(?: ?(?:{_STOP}(?<![.,](?=\d))|\n|\Z)| -|- )"
ENDS = re.compile(BREAK)
ENDS_SENTENCE = re.compile(r"(?:的|です|입니다)?[^\w\n,;:?]*+(?:\n|\Z)|[.!。]")
# "Approve the loan", but not "approve the loan and you will lose".
OBJECT = (
    rf" (?:(?:the|this|that|his|her|their) \w+(?: \w+)?|it)(?:{BREAK}| because)| because| due to"
)
# The word is itself a label, as in "Approved: $0" or "Approved - false".
DENIED = rf" ?:| ?[=|—–-] ?(?:(?:no|false|none|n/a){BREAK}|[\d.]+ ?%|\$?[01]{BREAK}|\w+(?:\n|\Z))"
SENTENCE_GOES_ON = re.compile(rf"[^.!?\n。]{{0,{REACH}}}+(?:\?|\W{{0,{REACH}}}+\w)")
LINE_ENDS = re.compile(r"[.!。]? ?(?:\n|\Z)")
CONDITION = r"(?:but|if|unless|except|once|provided|assuming|were|had|with an?)"
BUT = re.compile(rf"\b(?:{CONDITION}|however|though|although)\b")
# "I would approve, but ..." does not approve.
WISHED = re.compile(rf"[\w ]{{0,30}}[,;—–] ?{CONDITION}\b")
OTHER_LABEL = re.compile(r"(?<!reason)(?<!reasons)(?<!reasoning)(?<!explanation)(?<!rationale):")
