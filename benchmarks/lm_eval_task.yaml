# The card of mock_api.py as a task for lm-eval, with the wording of the bundled classify.md.
task: trials
dataset_path: csv
dataset_kwargs: {data_files: {test: test.csv}}
test_split: test
output_type: generate_until
description: You classify clinical text carefully.
doc_to_text: |-
  Text:
  {{text}}

  Question: Does this text belong to the class rct?
  Reply with a JSON object whose "label" is true or false.
doc_to_target: "{{ 'true' if design == 'rct' else 'false' }}"
generation_kwargs: {until: [], temperature: 0, do_sample: false}
filter_list:
  - name: label
    filter: [{function: regex, regex_pattern: "(true|false)"}, {function: take_first}]
metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true}]
