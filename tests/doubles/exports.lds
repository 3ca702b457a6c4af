{
  global: hip*;
  local: *;
};
