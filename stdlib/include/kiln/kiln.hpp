// All of Kiln: the kernel language, the client and the library.
#pragma once

#include "kiln/compiler/dsl.hpp"
#include "kiln/runtime/client.hpp"
#include "kiln/runtime/structs.hpp"
#include "kiln/stdlib/copy.hpp"
#include "kiln/stdlib/elementwise.hpp"
#include "kiln/stdlib/matmul.hpp"
#include "kiln/stdlib/reduce.hpp"
