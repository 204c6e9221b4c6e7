---
title: Skylaunch
changes_file: changelog.yaml
changes_format: combined
changelog_nice_yaml: true
changelog_sort: version
keep_fragments: false
notesdir: fragments
new_plugins_after_name: removed_features
prelude_section_name: release_summary
prelude_section_title: Summary
trivial_section_name: trivial
use_fqcn: true
vcs: auto  # or it would copy .venv to look for new plugins
output:
  - {file: CHANGELOG.md, format: md}
sections:
  - [major_changes, Major changes]
  - [minor_changes, Minor changes]
  - [breaking_changes, Breaking changes]
  - [deprecated_features, Deprecated features]
  - [removed_features, Removed features]
  - [security_fixes, Security fixes]
  - [bugfixes, Bug fixes]
  - [known_issues, Known issues]
