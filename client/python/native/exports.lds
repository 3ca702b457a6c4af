/* Other libraries in the process have their own protobuf, Abseil and nanobind. */
{
  global: PyInit__native;
  local: *;
};
