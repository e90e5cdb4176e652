name: Rigour of a systematic review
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
  topic: The review states its topic.
  methods: It describes its methods, names the databases that were searched, and gives its eligibility criteria.
  databases: Two or more major databases were searched.
  numbers: It reports how many articles were retrieved and how many were included.
