bugfixes:
  - A ``SKYLAUNCH_HOME`` that starts with an unknown user's ``~`` gets a message with the cure.
