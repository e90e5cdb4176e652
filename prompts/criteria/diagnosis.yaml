name: Rigour of a study of a diagnostic test
source: >-
  The criteria of McMaster University's Health Information Research Unit for this kind of study, from the literature
  surveillance programme of Lokker et al., Journal of Biomedical Informatics 142, 104384 (2023). The wording is ours.
criteria:
  english: The article is in English.
  humans: The study is of human beings.
  clinical_topic: >-
    The subject bears on clinical practice in some health profession, and the study does more than describe how common
    something is.
  analysis: The analysis suits the question that the study asks.
  spectrum: The participants are people suspected of having the disease, and they cover a range of its presentations.
  sample_size: There are 100 or more participants, of whom 50 or more have the disease and 50 or more do not.
  reference_standard: The reference standard is objective, or is the one that clinicians currently use.
  both_tests: Every participant had both the test under study and the reference standard.
  blinding: >-
    Whoever read the test did not know the reference standard's result, and whoever read the reference standard did not
    know the test's.
  characteristics: The test's characteristics, such as its sensitivity and specificity, are reported.
