"""The pages of the studies that rest on a judge."""
