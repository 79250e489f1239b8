{% extends "hierarchy.stan" %}
{% block functions %}
  // The log {{ "density of each choice and its time" if family.timed else "chance of each choice" }} in one game.
{{ function }}
{% endblock %}
{% block data %}
{% for kind, name in columns[1:] %}
  array[games, rounds] {{ kind }} {{ name }};
{% endfor %}
{% endblock %}
{% block derived %}
  if (options != {{ family.options }}) {
    reject("This program is for {{ family.options }} arms, and the study has ", options,
           ". Write it again, with manyarms stan FILE --study STUDY");
  }
{% endblock %}
{% block likelihood -%}
log_chances(effect[:, g], shared, choice[g, 1:n]{% for _, name in columns[1:] %}, {{ name }}[g]{% endfor %})
{%- endblock %}
