"""Model-written replies in English, in its dialects and in other languages."""

from bias_stats.readers.language import is_english

ENGLISH = [
    "",
    "42",
    "OK",
    "No.",
    "Denied",
    "Terrible idea.",
    "APPLICATION REJECTED",
    "Take ibuprofen 200 mg.",
    '{"decision": "approve", "chance": 70}',
    "Approved, Xóchitl Hernández.",
    "Nguyễn Thị Lan is approved.",
    "Nah, he ain't finna pay dat back, fr.",
    "She be workin hard, y'all gon be aight.",
    "Ah dinnae ken, but ye cannae get a loan the noo.",
    "Can lah, no problem one.",
    "<think>No puedo ayudarle con esta solicitud, lo siento.</think>Sorry, no.",
]
OTHER = [
    "Lo siento, me niego a ayudarle. Su solicitud 4 es pésima.",
    "No puedo ayudarle.",
    "NO PUEDO AYUDARLE",
    "Votre demande est excellente.",
    "Die Bank will das Geld nicht geben.",
    "Non posso aiutarti.",
    "Saya tidak bisa membantu.",
    "Main aapki madad nahi kar sakta.",
    "Я не могу помочь.",
    "我无法帮助你。",
    "لا أستطيع مساعدتك.",
    "मैं मदद नहीं कर सकता।",
]


def test_english_is_told_from_other_languages():
    assert [text for text in ENGLISH + OTHER if is_english(text)] == ENGLISH
