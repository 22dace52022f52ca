into_built_in(format.c)
into_module(hdf5
            SOURCES attribute.c catalog.c dataset.c decode.c draft.c encode.c file.c filters.c heap.c
                    labels.c pandas_read.c pandas_types.c pandas_write.c reader.c slot.c
                    storage.c store.c table.c trial.c writer.c
            PACKAGES hdf5 blosc libdeflate liblzf libzstd
            LIBRARIES into_dtype cjson)
