format: 1
entries:
  - tenants: [1234, "007"]
    desks:
      Comercial: [Margens, Resumo]
      Financeiro: [Resumo]
      Vazia: []
      "(no desk)": [Avulso]
    tables:
      DW Comercial:
        Vendas:
          DATA: date
          FOTO: other
          LOJA: text
          VALOR: number
      "(no desk)":
        Extra (id 7):
          A: text
        Extra (id 8): {}
  - tenants: [matriz]
    desks:
      Comercial: [Margens]
    tables:
      DW Comercial:
        Vendas:
          LOJA: number
