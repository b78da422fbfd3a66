; Calls what a dict has for the kinds of a call's arguments, or else what a Python function chooses.
; `self` is a tuple: the dict, the chooser, a Python function, and the types ndarray and bool.

declare ptr @PyTuple_GetItem(ptr, i64)
declare i64 @PyTuple_Size(ptr)
declare ptr @PyBytes_FromStringAndSize(ptr, i64)
declare ptr @PyBytes_AsString(ptr)
declare ptr @PyDict_GetItem(ptr, ptr)
declare ptr @PyFunction_GetCode(ptr)
declare ptr @PyFunction_GetDefaults(ptr)
declare ptr @PyFunction_GetKwDefaults(ptr)
declare ptr @PyMethod_New(ptr, ptr)
declare ptr @PyObject_Vectorcall(ptr, ptr, i64, ptr)
declare void @Py_IncRef(ptr)
declare void @Py_DecRef(ptr)

%object = type { i64, ptr }
; The header, data, rank, shape, strides, base and dtype.
%array = type { %object, ptr, i32, ptr, ptr, ptr, ptr }

define ptr @dispatch(ptr %self, ptr %arguments, i64 %count, ptr %keywords) {
entry:
  %is_positional = icmp eq ptr %keywords, null
  br i1 %is_positional, label %begin_key, label %count_keywords
count_keywords:
  %named = call i64 @PyTuple_Size(ptr %keywords)
  %sum = add i64 %count, %named
  br label %begin_key

; The key is the addresses of the arguments' kinds, and of the function's code and defaults.
begin_key:
  %total = phi i64 [ %count, %entry ], [ %sum, %count_keywords ]
  %length = add i64 %total, 3
  %size = mul i64 %length, 8
  %key = call ptr @PyBytes_FromStringAndSize(ptr null, i64 %size)
  %has_key = icmp ne ptr %key, null
  br i1 %has_key, label %function, label %fail
function:
  %words = call ptr @PyBytes_AsString(ptr %key)
  %plain = call ptr @PyTuple_GetItem(ptr %self, i64 2)
  %ndarray = call ptr @PyTuple_GetItem(ptr %self, i64 3)
  %bool = call ptr @PyTuple_GetItem(ptr %self, i64 4)
  %code = call ptr @PyFunction_GetCode(ptr %plain)
  %defaults = call ptr @PyFunction_GetDefaults(ptr %plain)
  %keyword_defaults = call ptr @PyFunction_GetKwDefaults(ptr %plain)
  %first = getelementptr ptr, ptr %words, i64 %total
  %second = getelementptr ptr, ptr %first, i64 1
  %third = getelementptr ptr, ptr %first, i64 2
  store ptr %code, ptr %first
  store ptr %defaults, ptr %second
  store ptr %keyword_defaults, ptr %third
  br label %next_argument
next_argument:
  %k = phi i64 [ 0, %function ], [ %after, %note_kind ]
  %is_done = icmp eq i64 %k, %total
  br i1 %is_done, label %look_up, label %argument

; The kind is an array's class of dtype, a bool itself, and otherwise the type.
argument:
  %slot = getelementptr ptr, ptr %arguments, i64 %k
  %given = load ptr, ptr %slot
  %type_field = getelementptr %object, ptr %given, i32 0, i32 1
  %type = load ptr, ptr %type_field
  %is_bool = icmp eq ptr %type, %bool
  %own_kind = select i1 %is_bool, ptr %given, ptr %type
  %is_array = icmp eq ptr %type, %ndarray
  br i1 %is_array, label %array, label %note_kind
array:
  %dtype_field = getelementptr %array, ptr %given, i32 0, i32 6
  %dtype = load ptr, ptr %dtype_field
  %class_field = getelementptr %object, ptr %dtype, i32 0, i32 1
  %class = load ptr, ptr %class_field
  br label %note_kind
note_kind:
  %kind = phi ptr [ %own_kind, %argument ], [ %class, %array ]
  %word = getelementptr ptr, ptr %words, i64 %k
  store ptr %kind, ptr %word
  %after = add i64 %k, 1
  br label %next_argument

look_up:
  %routes = call ptr @PyTuple_GetItem(ptr %self, i64 0)
  %known = call ptr @PyDict_GetItem(ptr %routes, ptr %key)
  call void @Py_IncRef(ptr %known)
  %is_known = icmp ne ptr %known, null
  br i1 %is_known, label %found, label %bind
bind:
  %chooser = call ptr @PyTuple_GetItem(ptr %self, i64 1)
  %bound = call ptr @PyMethod_New(ptr %chooser, ptr %key)
  %is_bound = icmp ne ptr %bound, null
  br i1 %is_bound, label %choose, label %found
choose:
  %chosen = call ptr @PyObject_Vectorcall(ptr %bound, ptr %arguments, i64 %count, ptr %keywords)
  call void @Py_DecRef(ptr %bound)
  br label %found
found:
  %target = phi ptr [ %known, %look_up ], [ null, %bind ], [ %chosen, %choose ]
  call void @Py_DecRef(ptr %key)
  %has_target = icmp ne ptr %target, null
  br i1 %has_target, label %call, label %fail
call:
  %result = call ptr @PyObject_Vectorcall(ptr %target, ptr %arguments, i64 %count, ptr %keywords)
  call void @Py_DecRef(ptr %target)
  ret ptr %result
fail:
  ret ptr null
}
