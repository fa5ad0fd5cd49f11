// kernweld_io.dll for MQL5: data files and models. kernweld_io.h is the reference.
#ifndef KERNWELDIO_MQH
#define KERNWELDIO_MQH

#include "Kernweld.mqh"

// Handles
#define kw_table long
#define kw_output long

#define KW_MODEL_NOTES_SIZE 65536

struct kw_table_options {
    long size;
    long format;
    long memory_limit;
    long columns;
    long skip;
    long header;
    int separator;
    int decimal;
    long map_from;
    long footer;
    long keep_totals;
};

struct kw_output_options {
    long size;
    long format;
    long round;
};

struct kw_model_options {
    long size;
    long training;
    long notes;
};

#import "kernweld_io.dll"
void kw_table_options_init(kw_table_options &options, long size);
int kw_table_load(const uchar &path[], const kw_table_options &options, kw_table &table,
                  uchar &message[], long message_size);
void kw_table_destroy(kw_table table);
int kw_table_type(kw_table table);
int kw_table_rank(kw_table table);
long kw_table_shape(kw_table table, int axis);
long kw_table_data(kw_table table);
int kw_table_is_mapped(kw_table table);
long kw_table_stride(kw_table table, int axis);
int kw_table_is_text(kw_table table);
void kw_table_name(kw_table table, long column, uchar &name[], long name_size);
void kw_output_options_init(kw_output_options &options, long size);
int kw_output_create(const uchar &path[], const kw_output_options &options, kw_output &output,
                     uchar &message[], long message_size);
void kw_output_destroy(kw_output output);
int kw_output_is_text(kw_output output);
int kw_output_name(kw_output output, const uchar &name[], uchar &message[], long message_size);
int kw_output_write(kw_output output, int type, int rank, const long &shape[], const double &data[],
                    uchar &message[], long message_size);
int kw_output_write(kw_output output, int type, int rank, const long &shape[], const float &data[],
                    uchar &message[], long message_size);
int kw_output_write(kw_output output, int type, int rank, const long &shape[], const uchar &data[],
                    uchar &message[], long message_size);
int kw_output_write(kw_output output, int type, int rank, const long &shape[], const int &data[],
                    uchar &message[], long message_size);
int kw_output_write(kw_output output, int type, int rank, const long &shape[], const long &data[],
                    uchar &message[], long message_size);
int kw_output_map(kw_output output, int type, int rank, const long &shape[], long &data,
                  uchar &message[], long message_size);
int kw_output_commit(kw_output &outputs[], int count, uchar &message[], long message_size);
void kw_model_options_init(kw_model_options &options, long size);
int kw_model_save(kw_context context, kw_net net, const uchar &path[],
                  const kw_model_options &options, uchar &message[], long message_size);
int kw_model_load(kw_context context, const uchar &path[], kw_net &net, uchar &notes[],
                  long notes_size, uchar &message[], long message_size);
int kw_model_load_memory(kw_context context, const uchar &bytes[], long size, kw_net &net,
                         uchar &notes[], long notes_size, uchar &message[], long message_size);
#import

#endif
