"""The conventions of Stata, SPSS, SAS and R files: value labels, dates and encodings."""
