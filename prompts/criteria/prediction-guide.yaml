name: Rigour of a study of a clinical prediction guide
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
  purpose: The study validates a score that combines two or more factors, or compares such scores.
  predictors_first: The predictors were known before the outcome was.
  derivation: The guide was derived from data on real patients.
  validation: >-
    The guide was validated in real patients other than those from whom it was derived. Bootstrapping does not count as
    validation. A guide built on individual patients' data pooled from several studies meets this criterion without a
    separate validation.
  application: The article explains how to apply the guide.
