"""From a laid-out page to the files of a report."""
