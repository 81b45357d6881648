foreach name : ['capture', 'drift', 'guardrails', 'identity', 'rules', 'select']
  unit_tests += {'cabling-' + name: files('bench.c', 'test_' + name + '.c')}
endforeach
