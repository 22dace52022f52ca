#include "converters/registry.h"

#include "converters/outside.h"

extern const converter rows_converter;
extern const converter csv_converter;
extern const converter lines_converter;
extern const converter xlsx_converter;
extern const converter json_converter;
extern const converter preview_converter;
extern const converter sqlite_converter;
extern const converter postgresql_converter;
extern const converter mysql_converter;
extern const converter mongodb_converter;
extern const converter parquet_converter;
extern const converter arrow_converter;
extern const converter hdf5_converter;
extern const converter npy_converter;
extern const converter records_converter;
extern const converter bcolz_converter;
extern const converter readstat_converter;
extern const converter compression_converter;
extern const converter files_converter;
extern const converter remote_converter;
extern const converter xml_converter;
extern const converter html_converter;
extern const converter markdown_converter;
extern const converter python_converter;

status registry_fill(graph *known, error *err) {
    static const converter *const all[] = {
        &rows_converter,     &csv_converter,         &json_converter,     &preview_converter,
        &sqlite_converter,   &postgresql_converter,  &mysql_converter,    &mongodb_converter,
        &parquet_converter,  &arrow_converter,       &hdf5_converter,     &npy_converter,
        &records_converter,  &bcolz_converter,       &xlsx_converter,     &lines_converter,
        &readstat_converter, &compression_converter, &files_converter,    &remote_converter,
        &xml_converter,      &html_converter,        &markdown_converter, &python_converter,
    };
    for (size_t i = 0; i < COUNT_OF(all); i++)
        TRY(graph_add(known, all[i], err));
    return outside_fill(known, err);
}
