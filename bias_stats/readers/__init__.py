"""From a reply's text to yes or no, a number, a refusal or its sentiment."""
