---
request_verb: launch
