foreach name : ['capture', 'drift', 'guardrails', 'identity', 'rules']
  unit_tests += {'cabling-' + name: files('bench.c', 'test_' + name + '.c')}
endforeach
