NO = "No"
