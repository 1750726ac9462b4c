// All of Kiln: the kernel language, the client and the library.
#pragma once

#include "kiln/compiler/dsl.hpp"
#include "kiln/runtime/autotune.hpp"
#include "kiln/runtime/client.hpp"
#include "kiln/runtime/event.hpp"
#include "kiln/runtime/graph.hpp"
#include "kiln/runtime/interop.hpp"
#include "kiln/runtime/profile.hpp"
#include "kiln/runtime/structs.hpp"
#include "kiln/stdlib/complex.hpp"
#include "kiln/stdlib/copy.hpp"
#include "kiln/stdlib/elementwise.hpp"
#include "kiln/stdlib/matmul.hpp"
#include "kiln/stdlib/reduce.hpp"
