"""From a reply's text to an answer, a number, a choice, a field, a refusal or its sentiment."""
